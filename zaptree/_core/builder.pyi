from collections.abc import Callable

import numpy as np

from zaptree._core.criterion import Criterion
from zaptree._core.tables import BinnedBlock
from zaptree._typing import Floats

class TreeBuilder:
    def __init__(
        self,
        blocks: list[BinnedBlock],
        criterion: Criterion,
        response: Floats,
        saturated: Floats,
        *,
        origin: float,
        unit: float,
        max_records: int,
        max_features: int,
        min_samples_leaf: int,
        min_samples_split: int,
        max_depth: int,
        checkpoint: Callable[[], None],
    ) -> None: ...
    def grow(self, weights: Floats, seed: int) -> np.ndarray: ...
