"""Model files of older formats, restated in the present one. They predict what they did."""

from typing import Any

import numpy as np

Head = dict[str, Any]
Arrays = dict[str, np.ndarray]
NEVER = 1e9  # years


def upgrade(head: Head, arrays: Arrays) -> None:
    if head["format"] == 1:
        _from_1(head, arrays)


def _from_1(head: Head, arrays: Arrays) -> None:
    """Format 1 had four kinds of ageing, and no offset, frost, hysteresis, soil or thermometers."""
    settings, calibration = head["record"]["settings"]["hst"], head["calibration"]
    years = float(arrays["hst/high"][0] - arrays["hst/low"][0]) or 1.0
    ageing = {  # its time constant, that of its fading, and its gain
        "none": (3, NEVER, 0),
        "fading": (3, 0.3 * years, years >= 2.5),
        "log": (3, NEVER, 1),
        "linear": (NEVER, NEVER, NEVER),
    }
    arrays["hst/ageing"] = np.array(ageing[settings["ageing"]], float)
    arrays["hst/dry"], arrays["hst/offset"] = np.array(settings["dry_share"]), np.array(0.0)
    if head["record"]["combiner"] == "lightgbm":
        arrays["combiner/agreed"] = np.zeros(1)
    settings["frost"], head["widths"] = False, []
    calibration["growth"] = calibration["scale"] ** 2 * 3 * float(arrays["hst/noise"]) / years
    calibration["least_innovation"] = calibration.pop("least_surprise")
