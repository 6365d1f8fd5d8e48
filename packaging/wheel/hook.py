"""Hatchling's build hook: puts `trace-tools`, the library and the package `mpitrace` into the wheel.

One run of Cargo builds all three, so that they share their crates. `scripts/package` builds them itself, and sets:

    TRACE_TOOLS_PREBUILT  the folder that has them
    TRACE_TOOLS_PLATFORM  the wheel's platform tag, if it has checked that they keep to a manylinux policy
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TOOL, LIBRARY, EXTENSION = "trace-tools", "libmpitrace.so", "libmpitrace_python.so"


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        prebuilt = os.environ.get("TRACE_TOOLS_PREBUILT")
        built = Path(prebuilt) if prebuilt else build(root)

        self.stage = tempfile.TemporaryDirectory()
        package = Path(self.stage.name, "mpitrace")
        shutil.copytree(
            root / "trace-tools/python/mpitrace", package, ignore=shutil.ignore_patterns("__pycache__")
        )
        shutil.copy(built / EXTENSION, package / "_native.abi3.so")
        subprocess.run([sys.executable, "-B", root / "packaging/wheel/stubs.py", package], check=True)

        build_data["force_include"][str(package)] = "mpitrace"
        # The library goes beside the tool, since `pip install --target` drops a wheel's lib/.
        for name in (TOOL, LIBRARY):
            build_data["shared_scripts"][str(built / name)] = name
        build_data["pure_python"] = False
        build_data["tag"] = "cp310-abi3-" + (
            os.environ.get("TRACE_TOOLS_PLATFORM") or f"linux_{platform.machine()}"
        )

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.stage.cleanup()


def build(root: Path) -> Path:
    """Builds the three files, and gives the folder in which Cargo has put them."""
    if sys.platform != "linux":
        sys.exit("mpitrace needs Linux")
    if shutil.which("cargo") is None:
        sys.exit("Building mpitrace needs Rust (https://rustup.rs) and a C compiler. Its wheel needs neither")
    packages = [f"--package={name}" for name in ("trace-tools", "mpi-tracer", "mpitrace-python")]
    command = [
        "cargo",
        "build",
        "--locked",
        "--release",
        "--message-format=json-render-diagnostics",
        *packages,
    ]
    cargo = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, text=True)
    if cargo.returncode != 0:
        sys.exit("mpitrace did not build; Cargo's messages are above")
    files = (
        Path(file) for line in cargo.stdout.splitlines() for file in json.loads(line).get("filenames", [])
    )
    return next(file.parent for file in files if file.name == TOOL)
