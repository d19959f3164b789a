"""The table of `make bench`, in Markdown. Each row is printed as soon as it is measured."""

from typing import NamedTuple

WIDTHS = 66, 16, 34, 7, 16


class Row(NamedTuple):
    work: str
    figure: str
    against: str = ""  # the baseline, from the same run
    ratio: str = ""
    bar: str = ""

    def __str__(self):
        return f"| {' | '.join(map(str.ljust, self, WIDTHS))} |"


RULE = Row(*("-" * width for width in WIDTHS))
HEAD = f"{Row('work', 'damwatch', 'against', 'ratio', 'bar')}\n{RULE}"


def compared(work, ours, theirs, unit, baseline, bar=""):
    """Its ratio is damwatch's figure over the baseline's."""
    figures = f"{number(ours)} {unit}", f"{baseline}: {number(theirs)} {unit}"
    return Row(work, *figures, number(ours / theirs), bar)


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
