"""The settings: a TOML file, with secrets from the environment or from files."""

from damwatch.config.reading import Mistakes, load
from damwatch.config.settings import Settings

__all__ = ["Mistakes", "Settings", "load"]
