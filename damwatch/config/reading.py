"""Loads the settings file, and lists all its mistakes at once."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import SettingsError

from damwatch.config import secrets
from damwatch.config.settings import Settings
from damwatch.dam import Dam, Instrument, Loads
from damwatch.records import UserError
from damwatch.section import Section

Mistake = tuple[str, str]  # a key path, and what is wrong there
T = TypeVar("T", bound=Section)

_WORDING = {
    "extra_forbidden": "unknown key",
    "missing": "is required",
    "model_type": "must be a table",
    "dict_type": "must be a table",
    "list_type": "must be a list; a list of tables is written [[name]]",
    "tuple_type": "must be a list",
    "timezone_aware": "must be a time with its offset, as in 2026-05-04T10:00:00+02:00",
}


class Mistakes(UserError):
    def __init__(self, path: Path, found: list[Mistake]) -> None:
        self.path, self.found = path, found
        count = "1 mistake" if len(found) == 1 else f"{len(found)} mistakes"
        super().__init__("\n  ".join([f"{path} has {count}:", *map(": ".join, found)]))


def load(path: Path | str, *, thorough: bool = False) -> Settings:
    """`thorough` adds the checks that are too slow for every command."""
    path = Path(path)
    tables = _read(path)
    folder = path.absolute().parent
    found = [
        *_add_secrets(tables, folder),
        *_unknown_references(tables),
        *_duplicate_receivers(tables),
    ]
    try:
        settings = Settings.model_validate(tables, context={"folder": folder, "thorough": thorough})
    except ValidationError as error:
        # pydantic's own message shows the input, secrets and all.
        raise Mistakes(path, [*map(_mistake, error.errors()), *found]) from None
    if found := [*found, *settings.unknown_channels()]:
        raise Mistakes(path, found)
    settings._file = path.absolute()
    return settings


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise UserError(f"there is no settings file {path}; name one with --config") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8; save it with that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None


def _mistake(error: ErrorDetails) -> Mistake:
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"])
    return path.lstrip("."), worded(error)


def worded(error: ErrorDetails) -> str:
    """What is wrong with a value, without the value."""
    wording = _WORDING.get(error["type"], error["msg"].removeprefix("Value error, "))
    return wording.replace("Input should", "must")


def _add_secrets(tables: dict[str, Any], folder: Path) -> Iterator[Mistake]:
    try:
        layers = secrets.layers(folder)
    except (SettingsError, UnicodeDecodeError):
        yield "secrets", "each must be text, and be named like mqtt__password"
        return
    receivers = {secrets.slug(table["name"]): table for table in _receivers(tables).values()}
    for layer in layers:
        targets = [
            (f"notify.{name}", receivers.get(secrets.slug(name)), keys)
            for name, keys in layer.pop("notify", {}).items()
        ]
        for name, keys in layer.items():
            targets.append((name, tables.setdefault(name, {}), keys))
        for name, table, keys in targets:
            if isinstance(table, dict) and isinstance(keys, dict):
                table.update(keys)
            else:
                yield name, "a secret is given for it, but there is no such table"


def _receivers(tables: dict[str, Any]) -> dict[int, dict[str, Any]]:
    """The receivers that have a name, by their index in the file."""
    listed = tables.get("notify")
    return {
        place: table
        for place, table in enumerate(listed if isinstance(listed, list) else [])
        if isinstance(table, dict) and isinstance(table.get("name"), str)
    }


def _duplicate_receivers(tables: dict[str, Any]) -> Iterator[Mistake]:
    first: dict[str, int] = {}
    for place, table in _receivers(tables).items():
        if first.setdefault(secrets.slug(table["name"]), place) != place:
            yield f"notify[{place}].name", "another receiver has this name"


def _unknown_references(tables: dict[str, Any]) -> Iterator[Mistake]:
    """An invalid table is replaced by a default one, so that these mistakes are listed too."""
    instruments = tables.get("instruments")
    if isinstance(instruments, dict):
        yield from Dam.model_construct(
            loads=_valid_or(Loads(level="level"), tables.get("loads")),
            instruments={
                name: _valid_or(Instrument(), table) for name, table in instruments.items()
            },
        ).mistakes()


def _valid_or(blank: T, table: object) -> T:
    try:
        return blank.model_validate(table)
    except ValidationError:
        return blank
