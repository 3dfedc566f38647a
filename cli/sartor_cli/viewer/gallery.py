"""What the page can show, and what it can ask the SDK for."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sartor.client import Client
from sartor.errors import BadInputError, NotFoundError, SartorError
from sartor.inputs import Source, is_scan, open_input
from sartor.rpc.messages import category_named
from sartor.v1.types_pb2 import Outfit
from sartor_cli import terminal

Record = dict[str, Any]


@dataclass
class Item:
    title: str
    file: bytes = field(repr=False)
    outfit: Outfit | None = None  # else it is a layered scan
    fit: Record | None = None


class Gallery:
    """All that it stores on the server is deleted when its block ends."""

    def __init__(self, client: Client, stack: ExitStack) -> None:
        self._client, self._stack, self._lock = client, stack, threading.Lock()
        self._items: list[Item] = []
        self._jobs: dict[str, str | int] = {}  # a title while it runs, and then its item

    @classmethod
    @contextmanager
    def open(cls, client: Client) -> Iterator["Gallery"]:
        with ExitStack() as stack:
            yield cls(client, stack)

    def listing(self) -> list[Record]:
        return [
            {"title": x.title, "outfit": x.outfit and terminal.as_dict(x.outfit), "fit": x.fit} for x in self._items
        ]

    def item(self, number: int) -> Item:
        if not 0 <= number < len(self._items):
            raise NotFoundError("ITEM_NOT_FOUND", f"There is no item {number}.")
        return self._items[number]

    def add(self, source: Source, title: str) -> Record:
        """An outfit or a layered scan is shown as it is, another scan is layered, and a photo starts a job."""
        with open_input(source) as file:
            data = file.read()
        if data.startswith(b"ply") and b"uchar visible" in data[:65536].partition(b"end_header")[0]:
            return self._shown(Item(title, data))
        if data.startswith(b"glTF") and b'"format_version"' in data[: 20 + int.from_bytes(data[12:16], "little")]:
            return self._shown(Item(title, data, self._client.upload_outfit(data)))
        if is_scan(source, title):
            return self._shown(Item(title, self._client.layer(source)))
        return self._started(self._client.submit(data).name, title)

    def animate(self, number: int, motion: bytes, title: str) -> Record:
        job = self._client.animate(self._outfit(number), motion)
        return self._started(job.name, f"{self.item(number).title} + {Path(title).stem}")

    def job(self, name: str) -> Record:
        """Answers within about a second, with the job's progress or the item that it made."""
        if name not in self._jobs:
            raise NotFoundError("OPERATION_NOT_FOUND", "This page started no such job.")
        job = self._client.wait(name, timeout_s=0)
        if not job.done:
            return {"job": name, "percent": job.metadata.progress_percent, "stage": job.stage or job.state}
        if isinstance(title := self._jobs[name], str):
            outfit = job.result()
            self._jobs[name] = self._shown(Item(title, self._client.download(outfit.name), outfit))["item"]
        return {"item": self._jobs[name]}

    def try_on(self, person: int, other: int, category: str, tuck: bool) -> Record:
        wear = self._outfit(other), [category_named(category)] if category else []
        result = self._client.try_on(self._outfit(person), [wear], tuck=tuck)
        title = f"{self.item(person).title} + {category or 'clothes'} of {self.item(other).title}"
        return self._shown(
            Item(title, self._client.download(result.outfit.name), result.outfit, terminal.as_dict(result.fit))
        )

    def _outfit(self, number: int) -> str:
        if (outfit := self.item(number).outfit) is None:
            raise BadInputError("BAD_OUTFIT", "That is a layered scan, not an outfit.")
        return outfit.name

    def _started(self, name: str, title: str) -> Record:
        self._jobs[name] = title
        self._stack.callback(self._forget, name)
        return {"job": name, "percent": 0, "stage": "queued"}

    def _forget(self, job: str) -> None:
        with suppress(SartorError):
            self._client.delete_job(job)

    def _shown(self, item: Item) -> Record:
        with self._lock:
            if item.outfit:
                self._stack.enter_context(self._client.temporary(item.outfit))
            self._items.append(item)
            return {"item": len(self._items) - 1}
