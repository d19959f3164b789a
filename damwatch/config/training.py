"""When models are retrained, and how much search each one gets."""

from pydantic import Field

from damwatch.dam import Table


class Training(Table):
    schedule: str = "0 3 * * sun"
    seed: int = Field(0, ge=0, lt=2**31)
    budget: float = Field(1.0, gt=0, le=100)  # multiplies the optimizer's evaluations
    jobs: int | None = Field(None, ge=1)
