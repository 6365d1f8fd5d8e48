"""Checks `model` and `simulate`: a model from one rank predicts two ranks and four times the work."""

import json
import resource
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TypeVar

from jobs import BUILD, HERE, LIBRARY, ask, compiled, execute, launch, mpirun, preloading, verdict

PROGRAMS = HERE.parent / "c-tests/model"
REPEATS = 5

T = TypeVar("T")


@dataclass
class Case:
    """A program, and its arguments to learn from, to predict, and to do next to nothing."""

    source: Path
    small: Sequence[str]
    large: Sequence[str]
    idle: Sequence[str]


CASES = [
    Case(PROGRAMS / "stencil.c", ["400", "800"], ["800", "800"], ["2", "0"]),
    Case(PROGRAMS / "solver.c", ["400000", "5"], ["800000", "10"], ["2", "0"]),
    Case(PROGRAMS / "particles.c", ["3000", "12"], ["6000", "12"], ["2", "0"]),
]


def with_processor_time(work: Callable[[], T]) -> tuple[T, float]:
    """What `work` gives, and the processor seconds of the processes that it starts."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    return work(), used() - before


def quietly(*words: str | Path) -> str:
    """The answer of a command of trace-tools. It runs in an empty folder, since it copies the one that it is in."""
    return execute([BUILD / "trace-tools", *words]).output


def repeat(case: Case, folder: Path) -> tuple[float, float]:
    """The error of one prediction, and its processor time as a share of the run's, both without MPI's start."""
    model, trace = folder / "model", folder / "real"
    folder.mkdir()
    quietly("model", case.source, "--output", model, "--", *mpirun(1), "{}", *case.small)

    def simulate(arguments: Sequence[str]) -> int:
        answer = quietly("simulate", model, "--format", "json", "--", *mpirun(), "{}", *arguments)
        predicted: int = json.loads(answer)["predicted_ns"]
        return predicted

    program = compiled(str(case.source), "-lm")
    _, start = with_processor_time(lambda: simulate(case.idle))
    predicted, simulating = with_processor_time(lambda: simulate(case.large))
    _, running = with_processor_time(
        lambda: launch([*preloading(LIBRARY, DIR=str(trace)), program, *case.large])
    )
    measured = ask("info", trace)["wall_ns"]
    print(
        f"  {case.source.name}: {predicted / 1e9:.3f} s predicted, {measured / 1e9:.3f} s measured",
        flush=True,
    )
    return predicted / measured - 1, max(simulating - start, 0) / (running - start)


def check_simulation(folder: Path, cases: Sequence[Case] = CASES) -> bool:
    verdicts = []
    for case in cases:
        name = case.source.stem
        errors, costs = zip(
            *(repeat(case, folder / f"{name}{number}") for number in range(REPEATS)), strict=True
        )
        verdicts.append(verdict(f"{name}, simulated", median(errors), 0.10))
        verdicts.append(verdict(f"{name}, processor time of the simulation", median(costs), 0.10))
    return all(verdicts)
