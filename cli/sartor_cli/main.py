"""How the process starts and ends."""

import os
import signal
import sys
from types import FrameType

from sartor.errors import SartorError
from sartor_cli.commands import app_for

ON_CLUSTER = "--on-cluster"


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def _unwind(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
    raise _Signalled(number)


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its own log only repeats what the errors say
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle, its threads spin on the cores that the kernels use
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _unwind)
    try:
        if sys.argv[1:2] == ["train"] and ON_CLUSTER in sys.argv:  # before its paths are looked for on this machine
            from sartor_cli.cluster import submit_training

            return submit_training([x for x in sys.argv[2:] if x != ON_CLUSTER])
        app_for(sys.argv[1:])(prog_name="sartor")
    except _Signalled as signalled:
        # All is cleared up by now. An ordinary exit would wait for a stage that is still computing,
        # and would not tell a calling shell script to stop too.
        sys.stdout.flush()
        signal.raise_signal(signalled.number)
    except Exception as error:
        sys.exit(_reported(error))


def _reported(error: Exception) -> int:
    """The exit status, for an error that is the user's to mend. Any other is raised."""
    import pydantic

    from sartor_cli.terminal import EXIT_BAD_INPUT, EXIT_FAILED, complain, exit_status

    if isinstance(error, SartorError | OSError):
        complain(str(error))
        return exit_status(error)
    if isinstance(error, pydantic.ValidationError) and error.title == "Settings":
        for problem in error.errors():
            names = "".join(f"SARTOR_{str(name).upper()}: " for name in problem["loc"][:1])
            complain(names + problem["msg"].removeprefix("Value error, "))
        return EXIT_BAD_INPUT
    if isinstance(error, ModuleNotFoundError):
        complain(f"This needs {error.name}, which is not installed. `sartor-client` can only call a server.")
        return EXIT_FAILED
    raise error
