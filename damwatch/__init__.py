"""Watches a dam, and raises an alarm when it leaves its expected behaviour.

docs/python.md describes the names below. Each is imported at its first use, so that the commands
start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from damwatch.notebook.backtesting import Backtest, backtest
    from damwatch.notebook.model import Model, fit
    from damwatch.notebook.site import Site
    from damwatch.records import UserError

__all__ = ["Backtest", "Model", "Site", "UserError", "backtest", "fit"]

_MODULES = {
    "Backtest": "notebook.backtesting",
    "backtest": "notebook.backtesting",
    "Model": "notebook.model",
    "fit": "notebook.model",
    "Site": "notebook.site",
    "UserError": "records",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'damwatch' has no attribute {name!r}")
        from damwatch.notebook.settings import process_settings_kept

        with process_settings_kept():
            return getattr(import_module(f"damwatch.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
