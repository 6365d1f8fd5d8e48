"""24 steps with a solver of varying length, and output in every sixth."""

import time

from mpi4py import MPI

WORLD = MPI.COMM_WORLD


def solve(rounds: int) -> None:
    for _ in range(rounds):
        time.sleep(0.0005)
        WORLD.allreduce(1.0)


def advance(step: int) -> None:
    WORLD.sendrecv(step, dest=1 - WORLD.rank, source=1 - WORLD.rank)
    solve(2 + step * step % 5)


WORLD.bcast("settings")
for step in range(24):
    advance(step)
    if step % 6 == 5:
        WORLD.gather(step)
