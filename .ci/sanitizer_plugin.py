"""The pytest plugin of .ci/sanitize."""

import ctypes
import importlib
import weakref
from pathlib import Path

import numpy as np
import pytest

from zaptree._core import kernels

ROOT = Path(__file__).parents[1]
CACHE_LINE = 64
process = ctypes.CDLL(None)


def exact_aligned_zeros(n_bytes: int) -> np.ndarray:
    """Stand in for `aligned_zeros`, whose spare bytes at each end would hide a small overflow."""
    address = ctypes.c_void_p()
    if process.posix_memalign(ctypes.byref(address), CACHE_LINE, ctypes.c_size_t(n_bytes)):
        raise MemoryError
    memory = (ctypes.c_uint8 * n_bytes).from_address(address.value)
    weakref.finalize(memory, process.free, address)
    ctypes.memset(memory, 0, n_bytes)
    return np.frombuffer(memory, np.uint8)


def pytest_configure() -> None:
    kernels.aligned_zeros = exact_aligned_zeros  # before any module imports it by name
    for source in (ROOT / "zaptree").rglob("*.pyx"):
        name = ".".join(source.relative_to(ROOT).with_suffix("").parts)
        loaded = Path(importlib.import_module(name).__file__)
        code = loaded.read_bytes()
        if b"__asan_report" not in code or b"__ubsan_handle" not in code:
            raise pytest.UsageError(f"{loaded} was loaded, and it lacks a sanitizer.")


@pytest.fixture(autouse=True)
def kernel_set(request: pytest.FixtureRequest) -> None:
    kernels.use_kernels(getattr(request, "param", kernels.AVAILABLE[-1]))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Run every test of the core on each instruction set, unless it does so itself."""
    in_core = metafunc.definition.path.is_relative_to(ROOT / "tests" / "core")
    if in_core and "each_kernel" not in metafunc.fixturenames:
        metafunc.parametrize("kernel_set", kernels.AVAILABLE, indirect=True)
