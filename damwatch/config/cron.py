"""A cron schedule in UTC, with the meaning that crontab(5) gives it."""

import re
from datetime import UTC, datetime
from math import inf
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def next_run(schedule: str, after: float) -> float:
    """The schedule's first time that is later than `after`."""
    fields = _NICKNAMES.get(schedule.strip(), schedule).lower().split()
    if len(fields) != 5:
        raise ValueError('give minute, hour, day, month and weekday, as in "0 3 * * sun"')
    # In "sat-sun", Sunday is day 7. cronsim knows it by name only as day 0.
    fields[-1] = re.sub(r"\b(?!sun|0)(\w+)-(sun|0)\b", r"\1-7", fields[-1])
    try:
        times = CronSim(" ".join(fields), datetime.fromtimestamp(after, UTC))
    except CronSimError as error:
        raise ValueError(f'{str(error).lower()} in "{schedule}"') from None
    return next((time.timestamp() for time in times), inf)


def _checked(schedule: str) -> str:
    if schedule != "never":
        next_run(schedule, 0)
    return schedule


Schedule = Annotated[str, AfterValidator(_checked)]
