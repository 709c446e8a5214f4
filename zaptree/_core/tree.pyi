import numpy as np

NODE: np.dtype
NODE_DETAILS: np.dtype

class Tree:
    nodes: np.ndarray
    details: np.ndarray
    bag: np.ndarray
    n_features: int
    def __init__(
        self, nodes: np.ndarray, details: np.ndarray, bag: np.ndarray, n_features: int
    ) -> None: ...
