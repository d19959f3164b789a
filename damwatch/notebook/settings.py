"""Leaves the caller's process as it was. It imports nothing heavy."""

import os
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def process_settings_kept() -> Iterator[None]:
    """Importing scipy, scikit-learn or torch adds warning filters and environment variables, and
    importing rich draws a random number."""
    before, drawn = set(os.environ), random.getstate()
    try:
        with warnings.catch_warnings():
            yield
    finally:
        random.setstate(drawn)
        for name in os.environ.keys() - before:
            del os.environ[name]


@contextmanager
def torch_threads_kept() -> Iterator[None]:
    """Training sets torch to one thread, which gives one result on any machine."""
    import torch

    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def import_shap() -> None:
    """As the caller would. `model.explain` alone would turn numba's compiler off, to save time."""
    import shap  # noqa: F401
