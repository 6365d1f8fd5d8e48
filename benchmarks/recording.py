"""Measures what recording costs, beside a peer or a control in the same run."""

import argparse
from collections.abc import Callable
from statistics import median, quantiles

from jobs import (
    HERE,
    LIBRARY,
    RANKS,
    TARGET,
    Outcome,
    compiled,
    interleaved,
    lammps_seconds,
    launch,
    preloading,
)
from sampling import sampling

ROUNDS = 2_000_000
COUNTED_ROUNDS = 20_000
WORKLOADS = (
    "self multiple fortran python deep varied sendrecv persistent wide any pool collective put poll".split()
)
TRACED = preloading(LIBRARY)
EZTRACE = ["eztrace", "-t", "openmpi"]
OPTIONS = [
    ("STACK", "1"),
    ("SAMPLE", "1000"),
    ("COUNTERS", "task-clock"),
    ("EXCLUDE", "MPI_Wait*,MPI_I*"),
    ("START", "off"),
    ("MODE", "summary"),
    ("KEEP", "100ms"),
    ("HANG_TIMEOUT", "10min"),
]


def command(name: str, rounds: int, spans: int = 1) -> list[object]:
    if name == "fortran":
        return [compiled("calls_from_fortran.f90"), rounds]
    if name == "python":
        return [TARGET / "venv/bin/python", HERE / "calls_from_python.py", rounds]
    return [compiled("calls.c"), name, rounds, spans]


def workload(prefix: list[str], name: str, rounds: int = ROUNDS, spans: int = 1) -> Outcome:
    return launch([*prefix, *command(name, rounds, spans)])


def nanoseconds_a_call(outcome: Outcome) -> float:
    """To the end of MPI_Finalize, so that writing the trace counts."""
    report = outcome.report()
    return float(1e9 * (sum(report["spans"]) + report["end"]) / report["calls"])


def compare(name: str, ways: dict[str, list[str]], repeats: int, rounds: int = ROUNDS) -> None:
    ways = {"untraced": [], **ways, "EZTrace": EZTRACE}
    runs = interleaved(ways, repeats, lambda prefix: workload(prefix, name, rounds))
    untraced = [nanoseconds_a_call(outcome) for outcome in runs.pop("untraced")]
    added = {
        way: median(nanoseconds_a_call(outcome) - base for outcome, base in zip(outcomes, untraced))
        for way, outcomes in runs.items()
    }
    print(f"{name}: {median(untraced):.0f} ns a call untraced")
    for way, outcomes in runs.items():
        size = median(outcome.written / RANKS / outcome.report()["calls"] for outcome in outcomes)
        print(f"  {way:28} {added[way]:+7.1f} ns {added[way] / added['EZTrace']:7.1%} {size:6.2f} B a call")


def calls(repeats: int) -> None:
    """Added time and bytes per call, beside two bare clock reads and EZTrace."""
    floor = preloading(compiled("clocks_only.c", "-shared", "-fPIC"))
    for name in ["halo", *WORKLOADS]:
        rounds = ROUNDS // 10 if name in ["pool", "python"] else ROUNDS
        compare(name, {"two clock reads": floor, "mpitrace": TRACED}, repeats, rounds)


def instructions_a_call(prefix: list[str], name: str) -> float:
    """Of all threads. Two runs of different lengths are subtracted, so that start-up cancels out."""
    counts = []
    for rounds in [COUNTED_ROUNDS, 3 * COUNTED_ROUNDS]:
        callgrind = ["valgrind", "--tool=callgrind", "--log-fd=1"]
        outcome = launch([*prefix, *callgrind, *command(name, rounds)], ranks=1)
        counts.append((int(outcome.output.split("Collected :")[1].split()[0]), outcome.report()["calls"]))
    (few_instructions, few_calls), (many_instructions, many_calls) = counts
    return float((many_instructions - few_instructions) / (many_calls - few_calls))


def instructions(_repeats: int) -> None:
    """The instructions that are added to a call, the flusher's included."""
    for name in WORKLOADS:
        untraced = instructions_a_call([], name)
        ways = {name: TRACED} | ({"self, paused": preloading(LIBRARY, START="off")} if name == "self" else {})
        for way, prefix in ways.items():
            print(f"  {way:14} {instructions_a_call(prefix, name) - untraced:5.0f}", flush=True)


def options(repeats: int) -> None:
    """The same for each option."""
    ways = {f"{name}={value}": preloading(LIBRARY, **{name: value}) for name, value in OPTIONS}
    compare("self", {"no option": TRACED, **ways}, repeats, ROUNDS // 4)


def openmp(repeats: int) -> None:
    """What the hooks add to an empty parallel region of two threads."""
    program = compiled("parallel_regions.c", "-fopenmp")
    ways = {"untraced": [], "traced": TRACED}
    runs = interleaved(ways, repeats, lambda way: launch(["--bind-to", "none", *way, program], ranks=1))
    for way, outcomes in runs.items():
        plain, added = (median(outcome.report()[key] for outcome in outcomes) for key in ["plain", "added"])
        print(f"  {way:9} {plain:5.0f} ns a region past the hooks, and {added:+4.0f} ns through them")


def startup(repeats: int) -> None:
    """What the tracer adds to MPI_Init, the first call and MPI_Finalize, and to the rank's memory."""
    stopwatch = compiled("stopwatch.c", "-shared", "-fPIC")
    ways = {"untraced": preloading(stopwatch), "traced": preloading(LIBRARY, stopwatch)}
    alone = interleaved(ways, repeats, lambda way: launch([*way, compiled("calls.c"), "self", 1], ranks=1))
    for way, outcomes in alone.items():
        reports = [outcome.report() for outcome in outcomes]
        own = median(it["start"] + it["spans"][0] + it["end"] - it["inside"] for it in reports)
        peaks = [
            workload(ways[way], "varied", rounds).report()["kilobytes"] for rounds in [ROUNDS, 10 * ROUNDS]
        ]
        memory = " and ".join(f"{peak * 1024 / 1e6:.1f}" for peak in peaks)
        print(f"  {way:9} {1e3 * own:5.2f} ms outside MPI's own; {memory} MB at 6 and 60 million calls")


def disk(_repeats: int) -> None:
    """Whether the cost grows once the kernel writes the ring and the trace back to the disk."""
    rounds = 10 * ROUNDS
    spans = 1 + int(90 / workload(TRACED, "self", rounds).report()["spans"][0])
    seconds = workload(TRACED, "self", rounds, spans).report()["spans"]
    print(f"  ns a call, MPI's own time included, in {spans} spans over {sum(seconds):.0f} s:")
    print("  " + " ".join(f"{1e9 * span / (3 * rounds):.0f}" for span in seconds))


def slowdown(name: str, repeats: int, seconds: Callable[[list[str]], float]) -> None:
    runs = interleaved({"untraced": [], "control": [], "traced": TRACED}, repeats, seconds)
    untraced = runs.pop("untraced")
    print(f"{name}: {median(untraced):.2f} s untraced")
    for way, times in runs.items():
        low, middle, high = quantiles([time / base - 1 for time, base in zip(times, untraced)], n=4)
        print(f"  {way:8} {middle:+6.1%}, quartiles {low:+.1%} and {high:+.1%}")


def applications(repeats: int) -> None:
    """The slowdown of real programs, beside that of untraced runs against untraced runs."""
    script = (HERE / "few_atoms.lammps").read_text()
    # HPL's input, of which each line counts by its place: order 1,000 in blocks of 80, on 1 x 2 ranks.
    hpl = "- - HPL.out 8 1 1000 1 80 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0"
    files = {"hpccinf.txt": hpl.replace(" ", "\n") + "\n"}
    slowdown("LAMMPS, 256 atoms", max(repeats, 2), lambda prefix: lammps_seconds(prefix, script))
    slowdown("HPC Challenge", max(repeats, 2), lambda prefix: launch([*prefix, "hpcc"], files).seconds)


PARTS = {
    part.__name__: part
    for part in [calls, instructions, options, sampling, openmp, startup, disk, applications]
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("part", nargs="?", default="calls", choices=[*PARTS, "all"])
    parser.add_argument("--repeats", type=int, help="default: 15 for applications, otherwise 9")
    chosen = parser.parse_args()
    for part in PARTS.values() if chosen.part == "all" else [PARTS[chosen.part]]:
        print(f"# {part.__doc__}", flush=True)
        part(chosen.repeats or (15 if part is applications else 9))
