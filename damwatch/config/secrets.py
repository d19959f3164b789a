"""Keys that are kept out of the settings file: in the environment, or one to a file."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic_settings import BaseSettings, EnvSettingsSource, NestedSecretsSettingsSource

PREFIX = "damwatch_"


class _Secrets(BaseSettings):
    """The tables that can hold a secret. A receiver goes by its name."""

    mqtt: dict[str, Any] = {}
    influxdb: dict[str, Any] = {}
    service: dict[str, Any] = {}
    web: dict[str, Any] = {}
    notify: dict[str, Any] = {}


def slug(name: str) -> str:
    """A receiver's name as it appears in an environment variable."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def layers(folder: Path) -> list[dict[str, Any]]:
    """The secrets from files, then those from the environment, which take precedence."""
    environment = EnvSettingsSource(_Secrets, env_prefix=PREFIX, env_nested_delimiter="__")
    # systemd reads the folder for the service, and puts the credential's id before each name.
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    files = NestedSecretsSettingsSource(
        environment,
        secrets_dir=credentials or folder / "secrets",
        secrets_dir_missing="ok",
        secrets_prefix=PREFIX if credentials else "",
        secrets_nested_delimiter="__",
    )
    return [files(), environment()]
