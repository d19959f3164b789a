"""The table of `make bench`. Each row is printed as soon as it is measured."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    figure: str
    against: str = ""  # the baseline, from the same run
    ratio: str = ""
    bar: str = ""

    def __str__(self):
        return "{:<68}{:<22}{:<38}{:<8}{}".format(*self).rstrip()


HEAD = Row("work", "damwatch", "against", "ratio", "bar")


def compared(work, ours, theirs, unit, baseline, bar=""):
    """Its ratio is damwatch's figure over the baseline's."""
    figures = f"{number(ours)} {unit}", f"{baseline}: {number(theirs)} {unit}"
    return Row(work, *figures, number(ours / theirs), bar)


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
