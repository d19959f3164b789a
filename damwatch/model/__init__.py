"""What an instrument is expected to read, given the loads and the time."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
