"""Computes for 300 ms in the interpreter, and for 200 ms in a library."""

import time
import zlib

from mpi4py import MPI


def interpreted() -> None:
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        sum(range(100_000))  # @interpreted


def native() -> None:
    end, data = time.thread_time() + 0.2, bytes(range(256)) * 4000
    while time.thread_time() < end:
        zlib.compress(data)  # @native


def step() -> None:
    interpreted()
    native()
    MPI.COMM_WORLD.Barrier()


step()
