"""Failures that a user can act on. The reason travels to clients as `google.rpc.ErrorInfo.reason`."""


class SartorError(Exception):
    """A failure with an UPPER_SNAKE_CASE reason for programs and a message for people."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class BadInputError(SartorError):
    """The input or the call is at fault, so trying again cannot help."""


class MissingModelError(SartorError):
    """A model is not on disk and cannot be downloaded. The message names the fix."""


class MisconfiguredError(SartorError):
    """The server is not set up for what was asked."""


class NotFoundError(BadInputError):
    """The caller has no resource of that name."""


class UnauthenticatedError(SartorError):
    """The call has no valid key or token."""


class UnavailableError(SartorError):
    """A service cannot be reached or started. Trying again later may help."""


class ExhaustedError(SartorError):
    """A queue, a quota or a disk is full. Trying again after `retry_after_s` may help."""

    retry_after_s: float | None = None

    def after(self, seconds: float) -> "ExhaustedError":
        self.retry_after_s = seconds
        return self


class CancelledError(SartorError):
    """The job was stopped before its end."""
