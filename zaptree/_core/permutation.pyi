import numpy as np

from zaptree._core.matrix import Matrix
from zaptree._core.tree import Tree
from zaptree._typing import Floats

def loss_rises(
    tree: Tree,
    matrix: Matrix,
    rows: np.ndarray,
    response: Floats,
    weights: Floats,
    node_groups: np.ndarray,
    n_groups: int,
    intercepts: Floats,
    slopes: Floats,
    seed: int,
) -> Floats: ...
