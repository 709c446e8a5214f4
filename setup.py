"""Compile the Cython modules. All other metadata is in pyproject.toml."""

import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Fused multiply-adds would round differently on each instruction set, and so change the trees.
FLAGS = ["/O2"] if sys.platform == "win32" else ["-O3", "-ffp-contract=off", "-fno-trapping-math"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
}

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[source.parent.as_posix()],
        depends=[header.as_posix() for header in source.parent.glob("*.h")],
        extra_compile_args=FLAGS,
    )
    for source in sorted(Path("zaptree").rglob("*.pyx"))
]
setup(ext_modules=cythonize(extensions, compiler_directives=DIRECTIVES, build_dir="build"))
