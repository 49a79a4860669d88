"""Writing a file whole or not at all, and never into a cube."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from simstudy.cube.address import Address
from simstudy.errors import InputError

Location = str | os.PathLike[str]


def beside(cube: Location) -> Path:
    """Where a cube's report goes unless the user says otherwise."""
    if "://" in os.fspath(cube):  # a report is always a local file
        return Path("results", f"{Address.of(cube).name}.html")
    path = Path(cube).expanduser()
    path = path if path.name not in ("", "..") else path.resolve()
    return path.with_name(path.name.removesuffix(".zarr") + ".html")


def destination(location: Location) -> Path:
    """The path, if a file may be written there."""
    path = Path(location).expanduser()
    real = path.resolve()
    for folder in (real, *real.parents):
        if (folder / "zarr.json").exists():
            raise InputError(f"{path} would overwrite part of the cube {folder}; write beside it")
        if folder != real and folder.is_file():
            raise InputError(f"{folder} is a file, not a folder; choose another path")
    if real.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    return path


@contextmanager
def replacing(location: Location) -> Iterator[TextIO]:
    """A text file that takes the place of `location` once it is complete."""
    path = destination(location).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
