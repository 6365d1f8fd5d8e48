"""Follows each kind of advice in twins.c, and compares what that saves with what `advise` has promised."""

import os
from pathlib import Path
from statistics import median

from jobs import LIBRARY, RANKS, ask, compiled, launch, preloading, verdict

LIMIT = 0.25
REPEATS = 5
KINDS = [
    "shared_cores",
    "lost_cores",
    "file_access",
    "needless_barrier",
    "no_progress",
    "sleepy_polling",
    "wrong_order",
    "busy_polling",
    "small_io",
    "uncoordinated_io",
    "unexpected_messages",
    "handwritten_collective",
    "tiny_messages",
    "latency",
    "bandwidth",
    "shifting_imbalance",
    "serial_chain",
    "load_imbalance",
    "idle_threads",
]
# A tree is faster than a loop only among several ranks. A rank with threads needs a core for each.
OTHER_RANKS = {"handwritten_collective": 8, "idle_threads": 1}
SETTINGS = {
    # Otherwise the receiver fetches a message by itself, as it cannot on most networks.
    "no_progress": ["--mca", "btl_vader_single_copy_mechanism", "none"],
    # ROMIO joins the pieces of two ranks, and Open MPI's own component does not.
    "uncoordinated_io": ["--mca", "io", "^ompio"],
}
OWN_CORES = ["--bind-to", "core"]
ALL_CORES = ["--bind-to", "none"]
ONE_CORE = ["--bind-to", "none", "taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]


def run(kind: str, prefix: list[str], mended: bool) -> int:
    """The nanoseconds that one of the twins takes."""
    transport = ["--mca", "btl", "self,vader", *SETTINGS.get(kind, [])]
    binding = ALL_CORES if kind == "idle_threads" else OWN_CORES
    if kind == "shared_cores" and not mended:
        binding = ONE_CORE
    program = [compiled("twins.c", "-fopenmp"), kind, *(["mended"] if mended else [])]
    return launch([*transport, *binding, *prefix, *program], ranks=OTHER_RANKS.get(kind, RANKS)).report()[
        "ns"
    ]


def check_kind(folder: Path, kind: str) -> bool:
    promised, saved = [], []
    for repeat in range(REPEATS):
        trace = folder / f"{kind}{repeat}"
        run(
            kind,
            preloading(LIBRARY, DIR=str(trace), IO="on" if kind == "file_access" else "off"),
            mended=False,
        )
        promised.append(
            sum(item["saves_ns"] for item in ask("advise", trace)["advice"] if item["kind"] == kind)
        )
        saved.append(run(kind, [], mended=False) - run(kind, [], mended=True))
    what = f"{kind}: {median(promised) / 1e6:.0f} ms promised, {median(saved) / 1e6:.0f} ms saved"
    return verdict(what, median(promised) / median(saved) - 1, LIMIT)


def check_savings(folder: Path) -> bool:
    verdicts = []
    for kind in KINDS:
        if (ranks := OTHER_RANKS.get(kind, RANKS)) > len(os.sched_getaffinity(0)):
            print(f"Left out: {kind}, which needs {ranks} cores")
        else:
            verdicts.append(check_kind(folder, kind))
    return all(verdicts)
