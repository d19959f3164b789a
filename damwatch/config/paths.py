"""Paths in the settings, which are relative to the settings file and not to the shell."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def _resolve(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path())
    return (folder / path).absolute()


RelativePath = Annotated[Path, AfterValidator(_resolve)]
