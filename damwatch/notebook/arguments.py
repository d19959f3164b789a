"""The settings that the arguments of `fit` and `backtest` stand for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from pydantic import ValidationError

from damwatch.config.training import Training
from damwatch.dam import Dam, Loads
from damwatch.loads import KindName
from damwatch.records import UserError


def dam(
    targets: Sequence[str],
    unit: str,
    others: Mapping[str, KindName] | None,
    alarms: Mapping[str, float | None] | None = None,
    **main: str | None,
) -> Dam:
    columns = [*targets, *filter(None, main.values()), *(others or ())]
    if not targets or len(set(columns)) < len(columns):
        raise UserError("each target and each load needs a column of its own")
    with _worded():
        return Dam.model_validate(
            {
                "loads": Loads.model_validate(main | {"others": others or {}}),
                "instruments": {name: {"unit": unit} for name in targets},
                "alarms": {key: rate for key, rate in (alarms or {}).items() if rate is not None},
            }
        )


def training(seed: int, budget: float) -> Training:
    """One job, since more would leave worker processes behind."""
    with _worded():
        return Training.model_validate({"seed": seed, "budget": budget, "jobs": 1})


@contextmanager
def _worded() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        mistake = error.errors()[0]
        cause = mistake["msg"].removeprefix("Value error, ")
        raise UserError(": ".join([*map(str, mistake["loc"][-1:]), cause])) from None
