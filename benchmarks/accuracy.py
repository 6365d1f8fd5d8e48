"""Checks `predict`, `scale`, `advise` and `simulate` against real runs.

It traces LAMMPS over shared memory, calibrates TCP between two network namespaces, and predicts the run
there. It also replays runs with nothing changed, and compares what-ifs, a forecast of `scale` and each
kind of advice with a program that really makes the change, and simulated runs with real ones.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from jobs import BUILD, HERE, LIBRARY, MELT, ask, compiled, execute, launch, mpirun, preloading, verdict
from savings import check_savings
from simulation import check_simulation

TESTS = HERE.parent / "c-tests"
MELT_RUNS = 5
RUNS_PER_CALIBRATION = 3
ONE_MACHINE = {
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMP_NUM_THREADS": "1",
}
PARTS = ["network", "what-ifs", "advice", "simulation"]

SHARED_MEMORY = [*mpirun(), "--bind-to", "core", "--mca", "btl", "self,vader"]
# Each host takes itself for a machine of its own, so a rankfile keeps the ranks on different cores.
RANKFILE = {"ranks": "rank 0=first slot=0\nrank 1=second slot=1\n"}
TWO_HOSTS = [str(TESTS / "hosts/two_hosts.sh"), "env", f"TMPDIR={tempfile.gettempdir()}"]
OVER_THE_CABLE = [
    *mpirun(),
    *["-host", "first,second", "--rankfile", "ranks", "--mca", "plm_rsh_agent", str(TESTS / "hosts/ssh.sh")],
    *[
        "--mca",
        "btl",
        "self,tcp",
        "--mca",
        "btl_tcp_if_include",
        "cable",
        "--mca",
        "oob_tcp_if_include",
        "cable",
    ],
]


def lammps(trace: Path, launcher: list[str], system: Path) -> Path:
    program = ["lmp", "-in", str(system), "-log", "none", "-screen", "none"]
    execute([*launcher, *preloading(LIBRARY, DIR=str(trace)), *program], RANKFILE)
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


def untraced(answer: dict[str, Any]) -> float:
    """The seconds that a run took, without the tracer's cost."""
    return (answer["measured_ns"] - answer["tracer_ns"]) / 1e9


def own_errors(answers: list[dict[str, Any]]) -> list[float]:
    """How far each replay with nothing changed is from its run."""
    return [
        (answer["baseline_ns"] or answer["predicted_ns"]) / 1e9 / untraced(answer) - 1 for answer in answers
    ]


def spread(times: list[float]) -> str:
    return f"{median(times):.3f} s ({min(times):.3f} to {max(times):.3f})"


def check_network(folder: Path, system: Path, runs: int) -> bool:
    shared, tcp, links = [], [], []
    for run in range(runs):
        # The speed of a machine drifts, so its calibrations are interleaved with the runs too.
        if run % RUNS_PER_CALIBRATION == 0:
            options = ["--output", str(machine_for(folder, run)), "--timeout", "30s", "--format", "json"]
            calibrate = [*TWO_HOSTS, BUILD / "trace-tools", "calibrate", *options, "--", *OVER_THE_CABLE]
            links += json.loads(execute(calibrate, RANKFILE).output)["links"]
        shared.append(lammps(folder / f"shared{run}", SHARED_MEMORY, system))
        tcp.append(lammps(folder / f"tcp{run}", [*TWO_HOSTS, *OVER_THE_CABLE], system))
    melts = [
        lammps(folder / f"melt{run}", SHARED_MEMORY, MELT) for run in range(MELT_RUNS if MELT.exists() else 0)
    ]

    answers = [
        ask("predict", trace, "--machine", machine_for(folder, run), "--ranks-per-node", "1")
        for run, trace in enumerate(shared)
    ]
    unchanged = [ask("predict", trace) for trace in tcp]
    predicted, measured = [answer["predicted_ns"] / 1e9 for answer in answers], list(map(untraced, unchanged))
    for link in links:
        print(
            f"TCP: latency {link['latency_ns']} ns, fit within {link['error']:.1%}, noise {link['noise']:.1%}"
        )
    print(f"{system.name}, medians of {runs} interleaved runs:")
    print(f"  shared memory  {spread(list(map(untraced, answers)))}")
    print(f"  TCP            {spread(measured)}")
    print(f"  TCP, predicted {spread(predicted)}\n")

    verdicts = [verdict("TCP predicted from shared memory", median(predicted) / median(measured) - 1, 0.05)]
    melted = [ask("predict", trace) for trace in melts]
    for name, replays in [("shared memory", answers), ("TCP", unchanged), ("melt", melted)]:
        if errors := own_errors(replays):
            what = f"Nothing changed, {name} ({min(errors):+.1%} to {max(errors):+.1%})"
            verdicts.append(verdict(what, median(errors), 0.02))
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
    parser.add_argument("--only", choices=PARTS, help="one part of the checks")
    options = parser.parse_args()
    if options.runs < 1 or not options.input.is_file():
        parser.error("give an input that exists, and at least one run")
    os.environ.update(ONE_MACHINE)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        parts = [options.only] if options.only else PARTS
        verdicts = [
            "network" not in parts or check_network(folder, options.input.resolve(), options.runs),
            "what-ifs" not in parts or check_what_ifs(folder),
            "advice" not in parts or check_savings(folder),
            "simulation" not in parts or check_simulation(folder),
        ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
