from zaptree._typing import Floats

class Criterion:
    def scores(self, means: Floats) -> Floats: ...
