from zaptree._typing import Floats, Ints, MatrixLike

class Columns:
    def __init__(
        self,
        table: MatrixLike,
        rows: Ints,
        chosen: Ints,
        curvature: Floats,
        gradient: Floats,
        origin: Floats,
        coefs: Floats,
        l1: float,
        l2: float,
    ) -> None: ...
    def change(self) -> Floats: ...

def descend(
    parts: list[Columns], curvature: Floats, change: Floats, limit: float, max_sweeps: int
) -> None: ...
