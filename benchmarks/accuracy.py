"""Checks `predict` and `scale` against real runs.

It traces LAMMPS over shared memory, calibrates TCP over loopback, and predicts the TCP run. It also
replays runs with nothing changed, and compares what-ifs and a forecast of `scale` with a program
that really makes the change.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from jobs import HERE, LIBRARY, MELT, ask, compiled, launch, preloading

TESTS = HERE.parent / "c-tests"
MELT_RUNS = 5
RUNS_PER_CALIBRATION = 3
ONE_MACHINE = {
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMP_NUM_THREADS": "1",
}


def bound(transport: str) -> list[str]:
    """The launcher's options for ranks that each have a core of their own."""
    return ["--bind-to", "core", "--mca", "btl", f"self,{transport}"]


def lammps(trace: Path, transport: str, system: Path) -> Path:
    program = ["lmp", "-in", str(system), "-log", "none", "-screen", "none"]
    launch([*bound(transport), *preloading(LIBRARY, DIR=str(trace)), *program])
    return trace


def uneven(folder: Path, ranks: int, change: str) -> Path:
    trace = folder / f"{change}{ranks}"
    program = compiled(str(TESTS / "planning/uneven.c"), f"-I{TESTS / 'include'}")
    options = ["--oversubscribe", "--mca", "btl", "self,vader"]
    launch([*options, *preloading(LIBRARY, DIR=str(trace)), program, change], ranks=ranks)
    return trace


def wall(trace: Path) -> int:
    return ask("info", trace)["wall_ns"]


def machine_for(folder: Path, run: int) -> Path:
    return folder / f"tcp{run // RUNS_PER_CALIBRATION}.machine"


def seconds(answers: list[dict[str, Any]], key: str) -> list[float]:
    return [answer[key] / 1e9 for answer in answers]


def own_errors(answers: list[dict[str, Any]]) -> list[float]:
    """How far each replay with nothing changed is from its run."""
    return [
        (answer["baseline_ns"] or answer["predicted_ns"]) / answer["measured_ns"] - 1 for answer in answers
    ]


def spread(times: list[float]) -> str:
    return f"{median(times):.3f} s ({min(times):.3f} to {max(times):.3f})"


def verdict(what: str, error: float, limit: float) -> bool:
    holds = abs(error) < limit
    print(f"{what:<52} {error:+6.1%}   limit {limit:.0%}   {'ok' if holds else 'MISSED'}")
    return holds


def check_network(folder: Path, system: Path, runs: int) -> bool:
    shared, tcp, links = [], [], []
    for run in range(runs):
        # The speed of a machine drifts, so its calibrations are interleaved with the runs too.
        if run % RUNS_PER_CALIBRATION == 0:
            launcher = ["mpirun.openmpi", "--allow-run-as-root", "-n", "2", *bound("tcp")]
            options = ["--output", str(machine_for(folder, run)), "--timeout", "30s"]
            links += ask("calibrate", *options, "--", *launcher)["links"]
        shared.append(lammps(folder / f"shared{run}", "vader", system))
        tcp.append(lammps(folder / f"tcp{run}", "tcp", system))
    melts = [lammps(folder / f"melt{run}", "vader", MELT) for run in range(MELT_RUNS if MELT.exists() else 0)]

    answers = [
        ask("predict", trace, "--machine", machine_for(folder, run)) for run, trace in enumerate(shared)
    ]
    unchanged = [ask("predict", trace) for trace in tcp]
    predicted, measured = seconds(answers, "predicted_ns"), seconds(unchanged, "measured_ns")
    for link in links:
        print(
            f"TCP: latency {link['latency_ns']} ns, fit within {link['error']:.1%}, noise {link['noise']:.1%}"
        )
    print(f"{system.name}, medians of {runs} interleaved runs:")
    print(f"  shared memory  {spread(seconds(answers, 'measured_ns'))}")
    print(f"  TCP            {spread(measured)}")
    print(f"  TCP, predicted {spread(predicted)}\n")

    verdicts = [verdict("TCP predicted from shared memory", median(predicted) / median(measured) - 1, 0.10)]
    melted = [ask("predict", trace) for trace in melts]
    for name, replays, limit in [
        ("shared memory", answers, 0.10),
        ("TCP", unchanged, 0.10),
        ("melt", melted, 0.04),
    ]:
        if errors := own_errors(replays):
            what = f"Nothing changed, {name} ({min(errors):+.1%} to {max(errors):+.1%})"
            verdicts.append(verdict(what, median(errors), limit))
        else:
            print(f"Left out: there is no {MELT}, which is in the package lammps-examples")
    return all(verdicts)


def check_what_ifs(folder: Path) -> bool:
    traced, verdicts = uneven(folder, 2, "unchanged"), []
    for change, value in [("perfect-balance", ""), ("remove-barriers", ""), ("speed", "=2x")]:
        predicted = ask("predict", traced, f"--{change}{value}")["predicted_ns"]
        error = predicted / wall(uneven(folder, 2, change)) - 1
        verdicts.append(verdict(f"predict --{change}{value}", error, 0.10))

    study = [traced, *(uneven(folder, ranks, "unchanged") for ranks in [3, 4, 5, 6])]
    [forecast] = ask("scale", *study, "--at", "12")["predictions"]
    error = forecast["time_ns"] / wall(uneven(folder, 12, "unchanged")) - 1
    return verdict("scale --at 12, from 2 to 6 ranks", error, 0.10) and all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/accuracy", description=__doc__)
    default = TESTS / "planning/small.lammps"
    parser.add_argument("input", nargs="?", type=Path, default=default, help="a LAMMPS input")
    parser.add_argument("--runs", type=int, default=15, help="how many runs over each transport")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the traces")
    options = parser.parse_args()
    if options.runs < 1 or not options.input.is_file():
        parser.error("give an input that exists, and at least one run")
    os.environ.update(ONE_MACHINE)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        verdicts = [check_network(folder, options.input.resolve(), options.runs), check_what_ifs(folder)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
