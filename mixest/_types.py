"""Array types shared by every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Seed = int | np.random.Generator | np.random.RandomState | None
