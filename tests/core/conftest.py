import pytest

from zaptree._core import kernels


@pytest.fixture(params=kernels.AVAILABLE)
def each_kernel(request):
    kernels.use_kernels(request.param)
    yield
    kernels.use_kernels(kernels.AVAILABLE[-1])
