"""A digest and a pickle of a function that lives in memory, as in a notebook.

The digest covers the function's code and all that it refers to, but not where it was defined:
running a cell again, or restarting the kernel, leaves it as it was.
"""

import functools
import hashlib
import io
import os
import pickle
import sys
import sysconfig
from contextlib import ExitStack, suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

_LIBRARIES = (sysconfig.get_path("stdlib"), f"{Path(__file__).parents[1]}{os.sep}", "<frozen")
_CACHED = type(functools.cache(len))


def packed(function: Any) -> tuple[str, bytes]:
    """The user's modules go by value, since a worker may lack them or find a later edit."""
    hasher = _Hasher()
    digest = hashlib.sha256(hasher.dumps(function)).hexdigest()[:16]
    with ExitStack() as stack:
        for name in hasher.modules - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        with suppress(TypeError, pickle.PicklingError):  # a module may hold a lock or a file
            return digest, _Pickler().dumps(function)
    return digest, _Pickler().dumps(function)


def _is_library(path: str) -> bool:
    return path.startswith(_LIBRARIES) or "site-packages" in path or "dist-packages" in path


def _is_theirs(module: str | None) -> bool:
    path = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return module == "__main__" or (path.endswith(".py") and not _is_library(path))


class _Pickler(cloudpickle.Pickler):
    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        super().__init__(self._buffer, protocol=4)

    def dumps(self, value: Any) -> bytes:
        self.dump(value)
        return self._buffer.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _CACHED) and _is_theirs(value.__module__):  # else it goes by name
            return functools.lru_cache, (value.__wrapped__,)
        return super().reducer_override(value)


class _Hasher(_Pickler):
    """Its pickles are only hashed, never loaded."""

    def __init__(self) -> None:
        super().__init__()
        self.fast = True  # which objects happen to be identical must not matter
        self.seen: dict[int, int] = {}
        self.modules: set[str] = set()  # those of the user's that it has met

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        function = getattr(value, "py_func", value) if callable(value) else value  # from Numba
        own_class = isinstance(value, type) and _is_theirs(value.__module__)
        if not own_class and (
            not isinstance(function, FunctionType) or _is_library(function.__code__.co_filename)
        ):
            return None
        if id(function) in self.seen:
            return self.seen[id(function)]
        self.seen[id(function)] = len(self.seen)
        if _is_theirs(function.__module__):
            self.modules.add(function.__module__)
        if own_class:
            members = vars(value).items()
            kept = {k: v for k, v in members if k[:2] != "__" or isinstance(v, FunctionType)}
            return [value.__bases__, {k: v for k, v in kept.items() if k != "_abc_impl"}]
        used = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                used.append(cell.cell_contents)
        names = sorted(_names(function.__code__))
        used += [function.__globals__[name] for name in names if name in function.__globals__]
        opened = set()
        for each in used:  # it grows by what the function may take from the user's modules
            if isinstance(each, ModuleType) and each not in opened and _is_theirs(each.__name__):
                opened.add(each)
                self.modules.add(each.__name__)
                used += [vars(each)[name] for name in names if name in vars(each)]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, used]


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)
