"""Where a cube is, and the reading and writing of its files.

Writing takes a permit. A run revokes all earlier permits before it changes anything, and it revokes
a worker's as soon as it gives that worker up, so a process that was taken for dead cannot put an
old chunk over a newer one.
"""

import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from simstudy.errors import RunError

Location = str | os.PathLike[str]
# The one folder of a cube that is not an array. No axis can have this name.
OWN = "_simstudy"
PERMITS = f"{OWN}/permits"


@dataclass(frozen=True)
class Address(ABC):
    """Files are named by keys such as `status/c/0/0`."""

    permit: str = field(default="", kw_only=True)

    @staticmethod
    def of(location: Location) -> "Address":
        text = os.fspath(location)
        if text.startswith("file://"):
            text = unquote(text.removeprefix("file://"))
        elif re.match(r"(\w+::)*[A-Za-z][\w+.-]+://", text):
            from simstudy.cube.bucket import Bucket

            return Bucket.at(text)
        return Folder(Path(text).expanduser().resolve())

    @property
    @abstractmethod
    def name(self) -> str:
        """The last part of the path, less its suffix."""

    @abstractmethod
    def read(self, key: str) -> bytes | None:
        """None if there is no such file."""

    @abstractmethod
    def write(self, key: str, data: bytes | memoryview) -> None:
        """All of it, or nothing."""

    @abstractmethod
    def remove(self, keys: Iterable[str]) -> None:
        """Those that exist."""

    @abstractmethod
    def prune(self, folder: str) -> None:
        """Remove the empty folders from this one down. Nobody may be writing in them."""

    @abstractmethod
    def keys(self, folder: str) -> list[str]:
        """Every file under a folder."""

    @abstractmethod
    def occupied(self) -> bool:
        """Whether anything is here but what a run leaves before it has described its cube."""

    @abstractmethod
    def revoke(self, permit: str = PERMITS) -> None:
        """One permit, or all of them."""

    @abstractmethod
    def _issue(self, permit: str) -> None: ...

    @abstractmethod
    def _valid(self) -> bool: ...

    def granted(self) -> Self:
        """This address with a new permit."""
        if self.permit:
            self.require_permit()
        permit = f"{PERMITS}/{uuid.uuid4().hex}"
        self._issue(permit)
        return replace(self, permit=permit)

    def require_permit(self) -> None:
        if not (self.permit and self._valid()):
            raise RunError(f"{self} was deleted or taken over by another run, so this one stops")

    def update(self, key: str, data: bytes) -> None:
        """Write a file, unless it is like this already."""
        if self.read(key) != data:
            self.write(key, data)


@dataclass(frozen=True)
class Folder(Address):
    """A permit is the folder in which its holder writes a file before renaming it into place.

    Once that folder is gone the renaming fails, however late the holder gets to it.
    """

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        return self.path.stem

    def read(self, key: str) -> bytes | None:
        try:
            return (self.path / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, key: str, data: bytes | memoryview) -> None:
        self.require_permit()
        draft, target = self.path / self.permit / uuid.uuid4().hex, self.path / key
        try:
            with draft.open("wb") as file:
                file.write(data)
                # Whatever else a power cut takes can be recomputed.
                if key == f"{OWN}/zarr.json":
                    file.flush()
                    os.fsync(file.fileno())
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
        except FileNotFoundError:
            self.require_permit()
            raise

    def remove(self, keys: Iterable[str]) -> None:
        self.require_permit()
        for key in keys:
            (self.path / key).unlink(missing_ok=True)

    def prune(self, folder: str) -> None:
        for parent, _, _ in os.walk(self.path / folder, topdown=False):
            with suppress(OSError):  # it is not empty
                Path(parent).rmdir()

    def keys(self, folder: str) -> list[str]:
        return [
            Path(parent, name).relative_to(self.path).as_posix()
            for parent, _, names in os.walk(self.path / folder)
            for name in names
        ]

    def occupied(self) -> bool:
        if not self.path.is_dir():
            return self.path.exists()
        others = any(each.name != OWN for each in self.path.iterdir())
        return others or (self.path / OWN / "zarr.json").exists()

    def revoke(self, permit: str = PERMITS) -> None:
        # Deleting takes many steps, and a holder could write between them.
        with suppress(FileNotFoundError):
            (self.path / permit).rename(self.path / OWN / f"revoked-{uuid.uuid4().hex}")
        for each in (self.path / OWN).glob("revoked-*"):
            shutil.rmtree(each, ignore_errors=True)

    def _issue(self, permit: str) -> None:
        (self.path / permit).mkdir(parents=True)

    def _valid(self) -> bool:
        return (self.path / self.permit).is_dir()
