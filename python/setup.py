"""Builds the compiler, from the Go module around this folder, into the package."""

import os
import subprocess
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py


class BuildWithLibrary(build_py):
    def run(self) -> None:
        super().run()
        here = Path(__file__).resolve().parent
        root = here / "src" if self.editable_mode else Path(self.build_lib).resolve()
        library = root / "tilego_triton" / "libtilego.so"
        flags = ["-buildmode=c-shared", "-tags=tritonplugin", "-trimpath", "-ldflags=-s -w"]
        command = ["go", "build", *flags, "-o", str(library), "./library"]
        subprocess.run(command, cwd=here, env=os.environ | {"CGO_ENABLED": "1"}, check=True)
        library.with_suffix(".h").unlink(missing_ok=True)


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(distclass=NativeDistribution, cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": WheelForAnyPython})
