"""One thread waits in MPI with the interpreter's lock, for a send that another makes without it."""

import ctypes
import os
import threading
import time

from mpi4py import MPI

LIBRARY = os.environ["HELD_LOCK"]


def produce() -> None:
    ctypes.CDLL(LIBRARY).send_when_awaited()


sender = threading.Thread(target=produce)
sender.start()
time.sleep(1)
ctypes.PyDLL(LIBRARY).receive()
sender.join()
for number in range(1000):
    eval(compile("\n" * (number % 2) + "MPI.COMM_WORLD.Barrier()", f"text{number % 2}", "exec"), {"MPI": MPI})
