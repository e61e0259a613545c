"""Builds the Cython kernels. PROCAB_BOUNDSCHECK=1 turns their index checks on."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Cython's code for typed views is most of a kernel, so it is compiled once, into this module.
SHARED_MODULE = "procab._util._cython_support"

checked = os.environ.get("PROCAB_BOUNDSCHECK") == "1"
# Each kind of build has a folder of its own, so that neither is taken for the other.
folder, optimisation = ("build/checked", "-O1") if checked else ("build/fast", "-O3")
# Fused multiply-adds would make a seeded match differ between processors.
flags = [optimisation, "-g0", "-fno-math-errno", "-ffp-contract=off"]
directives = {
    "language_level": 3,
    "boundscheck": checked,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}


def extension(name: str, sources: list[str], language: str | None = None) -> Extension:
    return Extension(
        name,
        sources,
        language=language,
        extra_compile_args=[] if sys.platform == "win32" else flags,
        define_macros=[("_GLIBCXX_ASSERTIONS", "1")] if checked else [],
    )


class BuildKernels(build_ext):
    """Translates the kernels to C++ only when they are compiled, and so not for an sdist."""

    def run(self) -> None:
        translated = cythonize(
            self.extensions,
            build_dir=folder,
            nthreads=os.cpu_count() or 1,
            compiler_directives=directives,
            shared_utility_qualified_name=SHARED_MODULE,
        )
        sources = {each.name: each.sources for each in translated}
        for each in self.extensions:
            each.sources = sources[each.name]
        super().run()


# Where processes are spawned, those that translate the kernels import this file.
if __name__ == "__main__":
    kernels = [
        extension(".".join(path.with_suffix("").parts), [path.as_posix()], "c++")
        for path in sorted(Path("procab").rglob("*.pyx"))
    ]
    setup(
        ext_modules=[extension(SHARED_MODULE, []), *kernels],
        cmdclass={"build_ext": BuildKernels},
        options={"build": {"build_base": folder}, "build_ext": {"parallel": os.cpu_count()}},
    )
