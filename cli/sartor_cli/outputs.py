"""Where results go, and writing them whole or not at all."""

import os
import secrets
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from sartor.client import Client
from sartor.errors import BadInputError, SartorError
from sartor.v1.types_pb2 import Outfit


@dataclass(frozen=True)
class Target:
    """The files of one result."""

    file: Path
    sheet: Path | None = None

    @property
    def paths(self) -> list[Path]:
        return [self.file, self.sheet] if self.sheet else [self.file]

    def __str__(self) -> str:
        return " and ".join(map(str, self.paths))

    def as_dict(self) -> dict[str, str | None]:
        return {"output": str(self.file), "sheet": str(self.sheet) if self.sheet else None}

    def save(self, client: Client, outfit: Outfit) -> None:
        files = {self.file: client.download(outfit.name)}
        if self.sheet:
            files[self.sheet] = client.download_sheet(outfit.name)
        write_whole(files)


def plan_targets(
    stems: Sequence[str], output: str, *, suffix: str = ".glb", sheet: bool = False, inputs: Iterable[Path] = ()
) -> list[Target]:
    """One target for each stem."""
    is_folder = len(stems) > 1 or output.endswith(os.sep) or Path(output).is_dir()
    files = [Path(output, stem + suffix) for stem in _distinct(stems)] if is_folder else [Path(output)]
    targets = [Target(file, file.with_suffix(".sheet.png") if sheet else None) for file in files]
    check_targets([path for target in targets for path in target.paths], inputs)
    return targets


def _distinct(stems: Sequence[str]) -> Iterator[str]:
    """A stem that an earlier input has becomes STEM-2, STEM-3 and so on."""
    taken, seen = {_folded(stem) for stem in stems}, set()
    for stem in stems:
        name = stem
        if _folded(stem) in seen:
            name = next(x for number in count(2) if _folded(x := f"{stem}-{number}") not in taken)
            taken.add(_folded(name))
        seen.add(_folded(stem))
        yield name


def _folded(name: str) -> str:
    """Some file systems ignore case, and how an accent is composed."""
    return unicodedata.normalize("NFC", name).casefold()


def check_targets(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuses, before any work is done, whatever could not be written safely."""
    protected = {_identity(path) for path in inputs if path.exists()}
    for path in paths:
        check_writable(path)
        if path.exists() and _identity(path) in protected:
            raise _refusal(f"{path} is an input, and would be overwritten.")


def check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise _refusal(f"Cannot write {path}: it is not a regular file.")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir():
        raise _refusal(f"Cannot write {path}: {folder} is not a folder.")
    if not os.access(folder, os.W_OK):
        raise _refusal(f"Cannot write {path}: {folder} is read-only.")


def write_whole(files: Mapping[Path, bytes]) -> None:
    """No file takes its name until all are written."""
    drafts: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            real = path.resolve()
            real.parent.mkdir(parents=True, exist_ok=True)
            drafts[real] = real.with_name(f".sartor-{secrets.token_hex(4)}.part")
            drafts[real].write_bytes(data)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise SartorError("CANNOT_WRITE", f"Cannot write {path}: {error.strerror}.") from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _refusal(message: str) -> BadInputError:
    return BadInputError("BAD_OUTPUT", message)
