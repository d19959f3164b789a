"""When models are retrained, and how much search each one gets."""

from typing import Literal

from pydantic import Field, field_validator

from damwatch.config import cron
from damwatch.section import Section

Member = Literal["stepwise", "rf", "svr", "knn", "bilstm", "bigru", "wnn", "bp"]
Combiner = Literal["linear", "vote", "bma", "mlp", "lightgbm"]


class Training(Section):
    schedule: cron.Schedule = "0 3 * * sun"  # or "never"
    seed: int = Field(0, ge=0, lt=2**31)
    budget: float = Field(1.0, gt=0, le=100)  # multiplies the optimizer's evaluations
    members: tuple[Member, ...] = ("rf", "bigru")  # beside the regression
    combiners: tuple[Combiner, ...] = Field(("linear", "mlp"), min_length=1)
    jobs: int | None = Field(None, ge=1)
    dask: str | None = None  # a scheduler's address

    @field_validator("members", "combiners")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))
