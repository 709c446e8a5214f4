"""Saving and loading a forest of 1,000 trees."""

import tempfile
from pathlib import Path

import zaptree
from zaptree.datasets import make_hurdle_counts


class ModelFile:
    def setup(self):
        X, y = make_hurdle_counts(5000, 20, random_state=0)
        self.model = zaptree.HurdleForestRegressor(500, random_state=0).fit(X, y)
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "model.zaptree")
        zaptree.save(self.model, self.path)

    def teardown(self):
        self.folder.cleanup()

    def time_save(self):
        zaptree.save(self.model, self.path)

    def time_load(self):
        zaptree.load(self.path)

    def track_bytes(self):
        return self.path.stat().st_size
