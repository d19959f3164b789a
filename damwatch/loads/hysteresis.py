"""The play operator: it follows a load only when pushed from a certain width away."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def play(start: float, values: Array, width: float) -> Array:
    """The operator after each value. Its steps `state = clip(state, low, high)` are composed by
    doubling rather than one by one."""
    low, high, stride = values - width, values + width, 1
    while stride < len(low):
        bounds = low[stride:], high[stride:]
        low[stride:], high[stride:] = (
            np.minimum(np.maximum(end[:-stride], bounds[0]), bounds[1]) for end in (low, high)
        )
        stride *= 2
    return np.clip(start, low, high)


def reversals(values: Array) -> list[float]:
    """The highs and lows that no later swing has passed, in turn. At any width, these few leave
    the operator where all the values would."""
    found, back = [], values[::-1]
    rising = bool(back.argmax() > back.argmin())
    while len(back):
        at = back.argmax() if rising else back.argmin()
        found.append(float(back[at]))
        back, rising = back[:at], not rising
    return found
