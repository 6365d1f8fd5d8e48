"""Four threads each send their rank 200 objects, while they take turns with the interpreter's lock."""

from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI

world = MPI.COMM_WORLD


def work(tag: int) -> None:
    for number in range(200):
        request = world.isend(number, dest=world.rank, tag=tag)  # @isend
        assert world.recv(tag=tag) == number
        request.wait()


with ThreadPoolExecutor(4) as pool:
    list(pool.map(work, range(4)))

try:
    world.Send(b"", dest=world.size)
except MPI.Exception as error:
    print(error.Get_error_class() == MPI.ERR_RANK)
