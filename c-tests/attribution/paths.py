"""Two ways to one call, within regions."""

import mpitrace
from mpi4py import MPI


def halo() -> None:
    MPI.COMM_WORLD.Barrier()


@mpitrace.region("solve")
def solve() -> None:
    for value in (3, "naïve"):
        with mpitrace.region("level", value):
            halo()


solve()
halo()
