"""A digest of a function that lives in memory, as in a notebook.

It covers the function's code and all that it refers to, but not where it was defined: running a
cell again, or restarting the kernel, leaves it as it was.
"""

import hashlib
import io
import sysconfig
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def fingerprint(function: Any) -> str:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(function)
    return hashlib.sha256(buffer.getvalue()).hexdigest()[:16]


class _Pickler(cloudpickle.Pickler):
    """Its pickles are only hashed, never loaded."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # which objects happen to be identical must not matter
        self.seen: dict[int, int] = {}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        function = getattr(value, "py_func", value) if callable(value) else value  # from Numba
        own_class = isinstance(value, type) and value.__module__ == "__main__"
        if not own_class and (
            not isinstance(function, FunctionType)
            or function.__code__.co_filename.startswith(_LIBRARIES)
        ):
            return None
        if id(function) in self.seen:
            return self.seen[id(function)]
        self.seen[id(function)] = len(self.seen)
        if own_class:
            members = vars(value).items()
            kept = {k: v for k, v in members if k[:2] != "__" or isinstance(v, FunctionType)}
            return [value.__bases__, {k: v for k, v in kept.items() if k != "_abc_impl"}]
        closure = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                closure.append(cell.cell_contents)
        names = sorted(_names(function.__code__) & function.__globals__.keys())
        used = [function.__globals__[name] for name in names]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, closure, used]


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)
