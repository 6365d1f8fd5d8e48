"""Makes 1,000 barriers from one line, which two functions reach."""

from mpi4py import MPI


def agree() -> None:
    MPI.COMM_WORLD.Barrier()


def east() -> None:
    agree()


def west() -> None:
    agree()


for step in range(1000):
    (west if step % 4 == 0 else east)()
