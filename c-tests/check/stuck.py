"""Rank 1 stays in a loop of its own while rank 0 waits for it."""

from mpi4py import MPI


def iterate(error: float) -> None:
    while error > 0: error += 1  # @iterate  # noqa: E701  # fmt: skip


def solve() -> None:
    if MPI.COMM_WORLD.rank == 1:
        iterate(1)
    MPI.COMM_WORLD.Barrier()


solve()
