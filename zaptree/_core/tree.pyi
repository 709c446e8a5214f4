import numpy as np

NODE: np.dtype

class Tree:
    nodes: np.ndarray
    bag: np.ndarray
    n_features: int
    def __init__(self, nodes: np.ndarray, bag: np.ndarray, n_features: int) -> None: ...
