"""Computes for 300 ms in the interpreter, and for 200 ms in a library. A second thread does so for 200 ms."""

import threading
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


def in_thread() -> None:
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        sum(range(100_000))  # @thread


def step() -> None:
    interpreted()
    native()
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    MPI.COMM_WORLD.Barrier()


step()
