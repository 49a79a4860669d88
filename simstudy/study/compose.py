"""A study's file, its Hydra groups and its overrides, merged into one tree."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from simstudy.errors import InputError, under, unknown
from simstudy.outside import Outside
from simstudy.study import text

Source = str | os.PathLike[str] | Mapping[str, Any]
GROUPS = ("study", "design", "estimators", "cluster")


def packaged(group: str) -> dict[str, Path]:
    folder = Path(str(files("simstudy.conf") / group))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def locate(source: str | os.PathLike[str]) -> Path:
    """A file of the user's comes before a packaged study of the same name."""
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if str(source) in packaged("study"):
        return packaged("study")[str(source)]
    if path.is_dir():
        raise InputError("this is a folder; give a study's YAML file")
    nearby = [str(each) for each in sorted(path.parent.glob("*.y*ml"))]
    raise InputError(unknown("file or study", str(source), [*packaged("study"), *nearby]))


def compose(source: Source, overrides: Iterable[str]) -> tuple[dict[str, Any], Outside]:
    folder, outside = None, Outside()
    if isinstance(source, Mapping):
        body = text.plain(source, outside)
    else:
        path = locate(source)
        folder = outside.folder = path.parent.resolve()
        try:
            with path.open("rb") as file:
                body = text.read(file.read(text.MAX_BYTES + 1))
        except OSError as error:
            raise InputError(f"cannot read the file: {error.strerror}") from None
    if not body or not isinstance(body, dict):
        found = "is empty" if not body else "is not a mapping of keys"
        raise InputError(f"the study {found}; it needs `design:` and `estimators:`")

    with under("defaults"):
        tree = _with_defaults(body, folder)
    changes = [_split(override) for override in overrides]
    # As in Hydra, groups are chosen before any value is changed.
    for key, value in sorted(changes, key=lambda change: not _is_group(*change)):
        with under(key):
            if key == "study":
                raise InputError("give the study as the first argument")
            if _is_group(key, value):
                value = _groups([{key: value}], folder)[key]
            _assign(tree, key.split("."), value)
    return _interpolated(tree), outside


def _is_group(key: str, value: Any) -> bool:
    return key in GROUPS and isinstance(value, str)


def _with_defaults(body: dict[str, Any], folder: Path | None) -> dict[str, Any]:
    defaults = body.pop("defaults", None) or []
    if not isinstance(defaults, list):
        raise InputError("give a list, such as [{design: toeplitz}, {estimators: penalized}]")
    own = defaults.index("_self_") if "_self_" in defaults else len(defaults)
    before, after = (_groups(part, folder) for part in (defaults[:own], defaults[own + 1 :]))
    return _merged(_merged(before, body), after)


def _groups(defaults: list[Any], folder: Path | None) -> dict[str, Any]:
    """Hydra's composition of a defaults list, from `conf/` and from folders beside the study."""
    if not defaults:
        return {}
    own = folder if folder and any(_beside(entry, folder) for entry in defaults) else None
    for entry in defaults:
        for group, name in entry.items() if isinstance(entry, dict) and not own else ():
            if group in GROUPS and isinstance(name, str) and name not in packaged(group):
                raise InputError(unknown(group, name, packaged(group)))
    composed = _hydra if own else _remembered
    return text.plain(composed(repr(defaults), own))


def _beside(entry: Any, folder: Path) -> bool:
    names = [f"{g}/{name}" for g, name in entry.items()] if isinstance(entry, dict) else [entry]
    return any((folder / f"{str(name).removesuffix('.yaml')}.yaml").is_file() for name in names)


def _hydra(defaults: str, folder: Path | None) -> Any:
    from ast import literal_eval

    import hydra
    from hydra.core.config_store import ConfigStore
    from hydra.core.global_hydra import GlobalHydra
    from omegaconf import OmegaConf

    node: dict[str, Any] = {"defaults": [*literal_eval(defaults), "_self_"]}
    if folder:
        node["hydra"] = {"searchpath": [f"file://{folder}"]}
    ConfigStore.instance().store(name="simstudy_defaults", node=node)
    # The caller may be a Hydra program itself.
    state, callers = GlobalHydra.instance(), GlobalHydra.instance().hydra
    state.clear()
    try:
        with hydra.initialize_config_module("simstudy.conf", version_base="1.3"):
            return OmegaConf.to_container(hydra.compose("simstudy_defaults"))
    except Exception as error:  # Hydra lets its parsers' errors through, of many types
        raise InputError(f"Hydra cannot compose this: {str(error).splitlines()[0]}") from None
    finally:
        GlobalHydra.instance().hydra = callers


_remembered = lru_cache(maxsize=64)(_hydra)


def _merged(base: Any, top: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(top, dict)):
        return top
    merged = base | {key: _merged(base.get(key), value) for key, value in top.items()}
    return {
        key: each
        for key, each in merged.items()
        if each is not None or key not in base.keys() & top.keys()
    }


def _split(override: str) -> tuple[str, Any]:
    key, equals, written = override.partition("=")
    if key.startswith("~"):
        return key[1:], None
    if not equals or not key.strip("+ "):
        raise InputError(f"cannot read the override {override!r}; write it as key=value")
    key = key.strip("+ ")
    with under(key):
        return key, _value(written)


def _value(written: str) -> Any:
    """YAML, but `50,100` is a list, and a comma inside (...) belongs to its expression."""
    written = written.strip()
    if written.startswith(("{", "'", '"')):
        return text.read(written)
    depth, cuts = 0, [-1]
    for mark in re.finditer(r"[][(){},]", written):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == "," and depth == 0:
            cuts.append(mark.start())
    if len(cuts) > 1:
        parts = (written[a + 1 : b] for a, b in zip(cuts, [*cuts[1:], None], strict=True))
        return [_value(part) for part in parts if part.strip()]
    if written[:1] + written[-1:] == "[]" and not set(written) & set("'\""):
        return (
            _value(written[1:-1] + ",") if written[1:-1].strip()[:1] != "{" else text.read(written)
        )
    return text.read(written)


def _assign(tree: Any, path: list[str], value: Any) -> None:
    key: Any = path[0]
    if isinstance(tree, list):
        if not (key.isdecimal() and int(key) < len(tree)):
            raise InputError(f"this list has the positions 0 to {len(tree) - 1}, not {key!r}")
        key = int(key)
    if value is None and isinstance(tree, dict) and key not in tree:
        raise InputError(f"there is nothing to remove: {unknown('key', key, tree)}")
    if len(path) == 1:
        if value is None:
            del tree[key]
        else:
            tree[key] = value
        return
    child = tree[key] if isinstance(tree, list) else tree.get(key)
    if not isinstance(child, dict | list):
        # A bare name is short for {kind: name}.
        child = tree[key] = {"kind": child} if isinstance(child, str) else {}
    _assign(child, path[1:], value)


def _interpolated(tree: dict[str, Any]) -> dict[str, Any]:
    """With Hydra's ${key} references filled in."""
    if "${" not in repr(tree):
        return tree
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    try:
        return text.plain(OmegaConf.to_container(OmegaConf.create(tree), resolve=True))
    except OmegaConfBaseException as error:
        raise InputError(str(error).splitlines()[0], str(error.full_key or "")) from None
