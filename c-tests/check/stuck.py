"""Rank 1 stays in an endless sum of its own while rank 0 waits for it."""

import itertools

from mpi4py import MPI


def iterate() -> int:
    return sum(itertools.repeat(0))  # @iterate


def solve() -> None:
    if MPI.COMM_WORLD.rank == 1:
        iterate()
    MPI.COMM_WORLD.Barrier()


solve()
