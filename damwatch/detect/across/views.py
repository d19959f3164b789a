"""The time scales on which the stations are compared. `benchmarks.whole_dam` shows the result."""

from typing import Literal, NamedTuple

from damwatch.detect.across.contrasts import Window


class View(NamedTuple):
    """The recent residuals, less their mean before that."""

    kind: Literal["jump", "drift"]
    recent: Window | None  # or else each reading by itself
    before: Window
    margin: float  # on the limit that independent, normal values would need
    share: float  # of the group's allowance
    # It asks only whether all the lines have bent together. A dam never takes just the shape that
    # is tested, so here a misfit is no reason for doubt.
    whole: bool = False


VIEWS = (
    View("jump", None, Window(20, 6), 0.76, 1 / 6),  # two readings must each pass it
    View("drift", Window(10, 3), Window(365, 18), 0.95, 1 / 6),
    View("drift", Window(90, 9), Window(730, 24), 1.25, 1 / 6),
    View("drift", Window(14, 3), Window(365, 18), 0.88, 1 / 2, whole=True),
)
