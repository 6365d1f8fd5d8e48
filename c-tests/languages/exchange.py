"""Rank 0 sends buffers to rank 1 and gets a pickled object back, which mpi4py receives by a matched probe."""

import pickle

from mpi4py import MPI

world = MPI.COMM_WORLD
payload = bytearray(96)


def deliver() -> None:
    world.Send(payload, dest=1)  # @send


if world.rank == 0:
    for _ in range(4):
        deliver()
    world.Isend(payload, dest=1).Wait()  # @isend
    assert world.recv(source=MPI.ANY_SOURCE) == {"answer": 42}
else:
    for _ in range(5):
        world.Recv(payload, source=0)  # @receive
    world.send({"answer": 42}, dest=0)
    print(len(pickle.dumps({"answer": 42}, MPI.pickle.PROTOCOL)))
world.Barrier()  # @barrier
