import pytest

import zaptree

from . import golden_models


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.zaptree"


@pytest.fixture
def round_trip(path):
    def save_and_load(model):
        zaptree.save(model, path)
        return zaptree.load(path)

    return save_and_load


@pytest.fixture(params=golden_models.RECIPES)
def fitted(request):
    """Each kind of model, freshly fitted: its name, itself, and the arguments of its `predict`."""
    if request.param == "network":
        pytest.importorskip("jax")
    return request.param, *golden_models.fit(request.param)
