"""Pages of a newest-first list that neither skip nor repeat while it changes."""

import base64
from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import BaseModel, Field

from sartor.errors import BadInputError

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 200

Item = TypeVar("Item")


class _Token(BaseModel):
    collection: str
    time_ms: int = Field(ge=0, lt=10**14)  # of the last item sent
    sent: list[str]  # the ids already sent that have this very time


def page(
    collection: str,
    page_size: int,
    page_token: str,
    fetch: Callable[[int | None, int], Sequence[tuple[int, str, Item]]],
) -> tuple[list[Item], str]:
    """A page and the next one's token.

    `fetch(latest_ms, limit)` gives (time in ms, id, item) for the newest items that are no later than `latest_ms`.
    """
    if page_size < 0:
        raise BadInputError("INVALID_PAGE_SIZE", "The page size cannot be negative.")
    size = min(page_size or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)
    token = _decode(collection, page_token) if page_token else None
    sent = token.sent if token else []
    rows = [row for row in fetch(token.time_ms if token else None, len(sent) + size + 1) if row[1] not in sent]
    items = [item for _, _, item in rows[:size]]
    if len(rows) <= size:
        return items, ""
    last_ms = rows[size - 1][0]
    tied = [id_ for time_ms, id_, _ in rows[:size] if time_ms == last_ms]
    if token and token.time_ms == last_ms:
        tied += sent
    following = _Token(collection=collection, time_ms=last_ms, sent=tied)
    return items, base64.urlsafe_b64encode(following.model_dump_json().encode()).decode()


def _decode(collection: str, page_token: str) -> _Token:
    invalid = BadInputError("INVALID_PAGE_TOKEN", f"The page token did not come from a list of {collection}.")
    try:
        token = _Token.model_validate_json(base64.urlsafe_b64decode(page_token))
    except ValueError:
        raise invalid from None
    if token.collection != collection:
        raise invalid
    return token
