"""The Zarr group behind a cube: its attributes and its arrays."""

import json
import os
import shutil
import warnings
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import Store
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.core.buffer import default_buffer_prototype
from zarr.core.group import GroupMetadata
from zarr.core.sync import sync
from zarr.storage import LocalStore, WrapperStore

from simstudy.cube.layout import Layout
from simstudy.cube.schema import FORMAT, VARIABLES
from simstudy.errors import InputError, RunError

Location = str | os.PathLike[str]
_CODECS = (BloscCodec(cname="lz4", clevel=1, shuffle="noshuffle"), Crc32cCodec())


class DamagedChunk(RunError):
    """A chunk is missing, or fails its checksum."""


class _Strict(WrapperStore[Store]):
    """Zarr reads a missing chunk as its fill value; here every chunk that is read must exist."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        data = await super().get(key, prototype, byte_range)
        if data is None and "/c/" in key:
            raise ValueError(f"{key} is missing")
        return data


@dataclass(frozen=True)
class Address:
    """Where a cube is."""

    path: Path

    @staticmethod
    def of(location: Location) -> "Address":
        return Address(Path(location).expanduser().resolve())

    def __str__(self) -> str:
        return str(self.path)

    def connect(self) -> Store:
        return LocalStore(self.path)

    def occupied(self) -> bool:
        """Whether anything is here. A kill can leave the first, unfinished file of a cube."""
        if not self.path.is_dir():
            return self.path.exists()
        return any(not each.match("zarr.*.partial") for each in self.path.iterdir())

    def published(self) -> bool:
        """Whether plain xarray finds the arrays' metadata."""
        return bool(json.loads((self.path / "zarr.json").read_bytes()).get("consolidated_metadata"))

    def empty(self) -> None:
        """Delete a cube's arrays, the statuses first. What marks it as a cube stays."""
        names = sorted(
            self.path.glob("*/zarr.json"), key=lambda each: "status" not in each.parent.name
        )
        for each in names:
            shutil.rmtree(each.parent / "c", ignore_errors=True)
            shutil.rmtree(each.parent)

    def attributes(self) -> dict[str, Any]:
        """Raises InputError unless this is a cube that this version can read."""
        try:
            attributes = json.loads((self.path / "zarr.json").read_bytes())["attributes"]
            version = attributes["simstudy_format"]
        except (OSError, ValueError, KeyError, TypeError):
            found = "is not a simstudy cube" if self.path.exists() else "does not exist"
            raise InputError(f"{self} {found}; `simstudy run` makes one") from None
        if version > FORMAT:
            raise InputError(
                f"{self} has format {version}, and this simstudy reads up to {FORMAT}; "
                "upgrade simstudy"
            )
        return attributes


class CubeStore:
    def __init__(self, address: Address, layout: Layout) -> None:
        self.address, self.layout = address, layout
        self._arrays: dict[tuple[str, bool], zarr.Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return CubeStore, (self.address, self.layout)

    @staticmethod
    def open(address: Address) -> tuple["CubeStore", dict[str, Any]]:
        attributes = address.attributes()
        return CubeStore(address, Layout(**json.loads(attributes["layout"]))), attributes

    @cached_property
    def store(self) -> Store:
        return self.address.connect()

    def array(self, name: str, strict: bool = False) -> zarr.Array:
        if (name, strict) not in self._arrays:
            store = _Strict(self.store) if strict else self.store
            array = zarr.open_array(store, path=name, zarr_format=3)
            self._arrays[name, strict] = array.with_config({"write_empty_chunks": True})
        return self._arrays[name, strict]

    def read(self, name: str, index: Any, strict: bool = True) -> np.ndarray:
        try:
            return np.asarray(self.array(name, strict)[index])
        except ValueError as error:
            raise DamagedChunk(
                f"{self.address}: `{name}` is damaged ({str(error).split('. ')[0]}); "
                "run the study again to recompute that part"
            ) from None

    def create(self, attributes: dict[str, Any]) -> None:
        """An empty cube. From here on the folder is known to be one."""
        metadata = GroupMetadata(self._complete(attributes))
        sync(
            self.store.set(
                "zarr.json", metadata.to_buffer_dict(default_buffer_prototype())["zarr.json"]
            )
        )

    def make_room(self, facts: dict[str, np.ndarray]) -> bool:
        """Give every array the layout's shape. It can be repeated, and says if it changed any."""
        layout, changed = self.layout, False
        for name in layout.results:
            dims = layout.dims(name)
            dtype = "uint8" if name.endswith("status") else "float64"
            chunks = tuple(layout.chunks[dim] for dim in dims)
            changed |= self._shape(name, dims, layout.shape(name), chunks, dtype)
        for name in layout.facts:
            changed |= self._put(name, layout.dims(name), facts[name])
        for dim in layout.labels:
            changed |= self._put(dim, (dim,), layout.coordinate(dim))
        kinds = np.array([layout.kinds[name] for name in layout.estimators], object)
        return self._put("estimator_kind", ("estimator",), kinds) | self._number() | changed

    def commit(self, attributes: dict[str, Any]) -> None:
        """Publish the layout, the attributes and the arrays' metadata in one atomic write."""
        root = zarr.open_group(self.store, zarr_format=3, use_consolidated=False)
        root.attrs.update(self._complete(attributes))
        with warnings.catch_warnings(action="ignore"):  # consolidation is not yet in Zarr's spec
            zarr.consolidate_metadata(self.store, zarr_format=3)

    def _complete(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return attributes | {"simstudy_format": FORMAT, "layout": json.dumps(asdict(self.layout))}

    def _shape(
        self,
        name: str,
        dims: tuple[str, ...],
        shape: tuple[int, ...],
        chunks: tuple[int, ...],
        dtype: Any,
        afresh: bool = False,
    ) -> bool:
        try:
            array = None if afresh else zarr.open_array(self.store, path=name, mode="r+")
        except (FileNotFoundError, ValueError):
            array = None
        if array is not None and array.shape == shape:
            return False
        if array is not None:
            array.resize(shape)
        else:
            described = {"long_name": VARIABLES[name].meaning} if name in VARIABLES else {}
            beside = {"coordinates": "estimator_kind"} if name == "status" else {}
            zarr.create_array(
                self.store,
                name=name,
                shape=shape,
                chunks=chunks,
                dtype=dtype,
                fill_value=np.nan if dtype == "float64" else None,
                compressors=_CODECS,
                dimension_names=dims,
                attributes={**described, **beside},
                overwrite=True,
            )
        self._arrays.clear()
        return True

    def _put(self, name: str, dims: tuple[str, ...], values: np.ndarray) -> bool:
        """Store a small array whole, unless it is there already."""
        dtype = str if values.dtype == object else values.dtype
        try:
            stored = self.read(name, ...)
            same_type = dtype is str or stored.dtype == dtype
            if same_type and np.array_equal(stored, values, equal_nan=dtype == "float64"):
                return False
        except (FileNotFoundError, DamagedChunk):
            same_type = False
        self._shape(name, dims, values.shape, values.shape, dtype, afresh=not same_type)
        self.array(name)[...] = values
        return True

    def _number(self) -> bool:
        """The replicates' coordinate, a piece at a time."""
        count, step, changed = self.layout.replicates, 1 << 20, False
        length = min(max(count, 8192), step)
        changed = self._shape("replicate", ("replicate",), (count,), (length,), "int64")
        for start in range(0, count, step):
            numbers = np.arange(start, min(start + step, count))
            try:
                if np.array_equal(self.read("replicate", slice(start, start + step)), numbers):
                    continue
            except DamagedChunk:
                pass
            self.array("replicate")[start : start + step] = numbers
            changed = True
        return changed
