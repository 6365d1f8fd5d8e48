"""The workload `self` of calls.c through mpi4py, for so many rounds as the argument says."""

import json
import sys
import time
from array import array

from mpi4py import MPI

ROUNDS, RANK = int(sys.argv[1]), MPI.COMM_WORLD.rank
SENT, RECEIVED = array("d", [0] * 64), array("d", [0] * 64)


def swap(tag: int, size: int) -> None:
    receive = MPI.COMM_WORLD.Irecv(RECEIVED, RANK, tag)
    send = MPI.COMM_WORLD.Isend([SENT, size, MPI.DOUBLE], RANK, tag)
    MPI.Request.Waitall([receive, send])


MPI.COMM_WORLD.Barrier()
start = time.monotonic()
for number in range(ROUNDS):
    swap(number % 4, 1 + number % 8)
MPI.Finalize()
if RANK == 0:
    print(json.dumps({"calls": 3 * ROUNDS, "spans": [], "end": time.monotonic() - start}))
