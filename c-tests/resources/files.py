"""Writes 5,000 bytes to a file, and reads them back."""

from pathlib import Path

from mpi4py import MPI

with Path("data").open("wb", buffering=0) as out:
    out.write(bytes(5000))  # @write
assert Path("data").read_bytes() == bytes(5000)
MPI.COMM_WORLD.Barrier()
