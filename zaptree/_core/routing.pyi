import numpy as np

from zaptree._core.matrix import Matrix
from zaptree._core.tree import Tree
from zaptree._typing import Floats

def add_predictions(
    trees: list[Tree],
    matrix: Matrix,
    rows: np.ndarray,
    sums: Floats,
    counts: np.ndarray,
    out_of_bag: bool,
) -> None: ...
def find_leaves(tree: Tree, matrix: Matrix) -> np.ndarray: ...
