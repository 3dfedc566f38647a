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
