from importlib.util import find_spec

import pytest

from zaptree.neural._backend import load_keras


@pytest.fixture(scope="session")
def keras():
    """Keras on its default backend. Tests that need it skip without the extra."""
    if find_spec("keras") is None:
        pytest.skip("zaptree[neural] is not installed")
    return load_keras()
