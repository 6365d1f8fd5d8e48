"""Runs two-rank jobs on Open MPI, one on each core, for the benchmarks."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

HERE = Path(__file__).resolve().parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target")).resolve()
BUILD = Path(os.environ.get("MPITRACE_BUILD", TARGET / "release")).resolve()
LIBRARY = BUILD / "libmpitrace.so"
WORK = TARGET / "bench"
MELT = Path("/usr/share/lammps/examples/melt/in.melt")
RANKS = 2
TIME_LIMIT = 900

T = TypeVar("T")


@dataclass
class Outcome:
    """What a job printed, how long it took from outside, and how many bytes it left."""

    output: str
    seconds: float
    written: int

    def report(self) -> dict[str, Any]:
        """Its lines of JSON, as one object."""
        lines = [json.loads(line) for line in self.output.splitlines() if line.startswith("{")]
        return {name: value for line in lines for name, value in line.items()}


@cache
def compiled(source: str, *flags: str) -> str:
    WORK.mkdir(parents=True, exist_ok=True)
    program = WORK / Path(source).stem
    compiler = "mpif90.openmpi" if source.endswith(".f90") else "mpicc.openmpi"
    subprocess.run([compiler, "-O2", "-g", HERE / source, "-o", program, *flags], check=True)
    return str(program)


def preloading(*libraries: str | Path, **settings: str) -> list[str]:
    """The words that run a program with these libraries and MPITRACE_* settings."""
    named = [f"MPITRACE_{name}={value}" for name, value in settings.items()]
    return ["env", "LD_PRELOAD=" + ":".join(map(str, libraries)), *named]


def mpirun(ranks: int = RANKS) -> list[str]:
    return ["mpirun.openmpi", "--allow-run-as-root", "--timeout", str(TIME_LIMIT), "-n", str(ranks)]


def launch(command: Sequence[object], files: Mapping[str, str] | None = None, ranks: int = RANKS) -> Outcome:
    """Runs a command as a job of so many ranks."""
    return execute([*mpirun(ranks), *command], files)


def execute(command: Sequence[object], files: Mapping[str, str] | None = None) -> Outcome:
    """Runs a command in a new folder on the disk that holds target/, with the given files in it."""
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        for name, text in (files or {}).items():
            Path(folder, name).write_text(text)
        began = time.monotonic()
        ended = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
        seconds = time.monotonic() - began
        if ended.returncode != 0:
            raise SystemExit(f"{command} failed:\n{ended.stdout}{ended.stderr}")
        written = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    return Outcome(ended.stdout, seconds, written)


def ask(command: str, *words: str | Path) -> Any:
    """The answer of a command of trace-tools."""
    return json.loads(subprocess.check_output([BUILD / "trace-tools", command, "--format", "json", *words]))


def verdict(what: str, error: float, limit: float) -> bool:
    """Prints a relative error, and says whether it is within its limit."""
    holds = abs(error) < limit
    print(f"{what:<56} {error:+6.1%}   limit {limit:.0%}   {'ok' if holds else 'MISSED'}", flush=True)
    return holds


def lammps_seconds(prefix: list[str], script: str) -> float:
    """The time that LAMMPS gives for the steps of a script."""
    output = launch([*prefix, "lmp", "-log", "none", "-in", "script"], {"script": script}).output
    return float(output.split("Loop time of")[1].split()[0])


def interleaved(
    ways: Mapping[str, list[str]], repeats: int, run: Callable[[list[str]], T]
) -> dict[str, list[T]]:
    """Runs each way once per repeat, beginning with another each time, so that noise hits all alike."""
    names = list(ways)
    results: dict[str, list[T]] = {name: [] for name in names}
    for repeat in range(repeats):
        first = repeat % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(run(ways[name]))
    return results
