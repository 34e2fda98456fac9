"""From a preset's name, a file or stored values, plus overrides, to a checked config."""

import ast
import importlib.resources
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pydantic

from repjax import methods
from repjax.config import Config
from repjax.errors import RepjaxError, unknown
from repjax.files import PathLike

ConfigLike = PathLike | Config | Mapping[str, Any]


def _preset_files() -> dict[str, Path]:
    folder = Path(str(importlib.resources.files("repjax.configs")))
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def summaries() -> dict[str, str]:
    """The first line of each preset's docstring, read without importing its method."""
    trees = {name: ast.parse(path.read_bytes()) for name, path in _preset_files().items()}
    return {name: (ast.get_docstring(tree) or "").partition("\n")[0] for name, tree in trees.items()}


def resolve(config: ConfigLike, overrides: Mapping[str, Any] | None = None) -> Config:
    """`overrides` maps dotted field names to values, or to their text."""
    chosen = config if isinstance(config, Config | Mapping) else _run_file(_find_file(str(config)))
    values = (chosen if isinstance(chosen, Config) else _validate(chosen)).model_dump()
    known = dict(fields(values))
    for name, value in (overrides or {}).items():
        if name not in known:
            raise unknown("config field", name, known)
        *sections, field = name.split(".")
        section = values
        for part in sections:
            section = section[part]
        section[field] = None if value == "None" else value
    return _validate(values)


def fields(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested values as (dotted name, value)."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _find_file(name: str) -> Path:
    if name.endswith(".py"):
        if not Path(name).is_file():
            raise RepjaxError(f"config file {name} does not exist")
        return Path(name)
    presets = _preset_files()
    if name not in presets:
        raise unknown("preset", name, presets)
    return presets[name]


def _run_file(path: Path) -> Config | Mapping[str, Any]:
    try:
        config = runpy.run_path(str(path))["get_config"]()
    except pydantic.ValidationError as error:
        raise RepjaxError(f"{path}: {_describe(error)}") from None
    except Exception as error:
        raise RepjaxError(f"{path} must define a get_config() that runs; got {error!r}") from error
    if not isinstance(config, Config | Mapping):
        raise RepjaxError(f"get_config() in {path} must return a config or a dict, not {type(config).__name__}")
    return config


def _validate(values: Mapping[str, Any]) -> Config:
    try:
        return methods.find(str(values.get("method", ""))).Config.model_validate(values)
    except pydantic.ValidationError as error:
        raise RepjaxError(_describe(error)) from None


def _describe(error: pydantic.ValidationError) -> str:
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    if problem["type"] in ("extra_forbidden", "no_such_attribute"):
        return f"unknown config field {field!r}; `repjax presets --config=NAME` lists a preset's fields"
    message = problem["msg"].removeprefix("Value error, ")
    return f"config field {field} cannot be {problem['input']!r}: {message}" if field else f"config: {message}"
