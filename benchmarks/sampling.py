"""Measures the sampler on LAMMPS's melt example."""

import re
import tempfile
from statistics import median, quantiles

from jobs import LIBRARY, MELT, ask, compiled, interleaved, lammps_seconds, preloading

STEPS = 3000


def sampling(repeats: int) -> None:
    """What 1,000 samples a second cost, beside a sampler that discards them, and how well they add up."""
    script = re.sub(r"(?m)^run\s+\d+", f"run {STEPS}", MELT.read_text())
    with tempfile.TemporaryDirectory() as traces:
        ways = {
            "untraced": [],
            "discarding": preloading(compiled("discarding_sampler.c", "-shared", "-fPIC")),
            "mpitrace": preloading(LIBRARY, SAMPLE="1000", DIR=traces),
        }
        runs = interleaved(ways, max(repeats, 2), lambda prefix: lammps_seconds(prefix, script))
        samples, profile = ask("info", traces)["sampling"], ask("profile", traces, "--by", "path")
    untraced = runs.pop("untraced")
    slower = {way: [time / base - 1 for time, base in zip(times, untraced)] for way, times in runs.items()}
    extra = [100 * (ours - theirs) for ours, theirs in zip(slower["mpitrace"], slower["discarding"])]
    low, middle, high = quantiles(extra, n=4)
    print(f"melt: {median(untraced):.2f} s untraced")
    for way, shares in slower.items():
        print(f"  {way:10} {median(shares):+6.1%}")
    print(f"  difference {middle:+5.1f} points, quartiles {low:+.1f} and {high:+.1f}")
    share = samples["sampled_ns"] / (profile["run_ns"] - profile["mpi_ns"])
    print(f"  {samples['rate']:.0f} samples a second stand for {share:.1%} of the time outside MPI")
    print(f"  The hottest function is {profile['functions'][0]['function']}")
