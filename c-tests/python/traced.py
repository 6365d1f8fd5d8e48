"""One barrier within a region, for which the package needs neither its native part nor pyarrow."""

import inspect
import sys

import mpitrace
from mpi4py import MPI

with mpitrace.region("step", 3):
    MPI.COMM_WORLD.Barrier()

# This tries attributes of every module.
inspect.stack()
loaded = {name for name in sys.modules if name.startswith(("mpitrace", "pyarrow", "numpy"))}
assert loaded == {"mpitrace", "mpitrace.regions"}, loaded
