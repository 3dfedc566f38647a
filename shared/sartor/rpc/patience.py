"""Waiting out a service, a store or a database that cannot be reached."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from sartor.errors import UnavailableError
from sartor.rpc.status import BusyError

FIRST_WAIT_S, LONGEST_WAIT_S, LONGEST_WAIT_IF_BUSY_S = 0.02, 1.0, 0.25

Result = TypeVar("Result")


def patiently(
    action: Callable[[], Result], patience_s: float, check: Callable[[], None] = lambda: None, busy_s: float = 0.0
) -> Result:
    """Tries again, less and less often, for `patience_s` from the first failure, or `busy_s` while all are busy.

    `check` is called before each try, and raises to end the waiting.
    """
    wait_s = FIRST_WAIT_S
    first_failures: dict[bool, float] = {}
    while True:
        check()
        try:
            return action()
        except (UnavailableError, BusyError) as error:
            busy = isinstance(error, BusyError)
            if busy:  # so it is up
                first_failures.pop(False, None)
            if time.monotonic() - first_failures.setdefault(busy, time.monotonic()) >= (busy_s if busy else patience_s):
                raise
            wait_s = min(1.5 * wait_s, LONGEST_WAIT_IF_BUSY_S if busy else LONGEST_WAIT_S)
        time.sleep(wait_s * random.uniform(0.5, 1))
