"""Work that is repeated in the background."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sartor.errors import SartorError

logger = logging.getLogger(__name__)


def attempt(chore: Callable[[], None]) -> None:
    """A failure is only logged, as the chore will be done again."""
    try:
        chore()
    except SartorError as error:
        logger.warning("A background chore failed: %s", error.reason)
    except Exception:
        logger.exception("A background chore failed")


@contextmanager
def repeating(chore: Callable[[], None], interval_s: float) -> Iterator[None]:
    closing = threading.Event()

    def repeat() -> None:
        while not closing.wait(interval_s):
            attempt(chore)

    thread = threading.Thread(target=repeat, name=chore.__name__, daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join(10)
