"""Reads exports with the libraries of the tools that they are for, and prints a JSON list of summaries.

usage: read.py PATH...
"""

import json
import sys
from pathlib import Path

import read_cube
import read_otf2
import read_parquet
import read_perfetto

READERS = {".otf2": read_otf2, ".pftrace": read_perfetto, ".cubex": read_cube, ".parquet": read_parquet}

if __name__ == "__main__":
    print(json.dumps([READERS[Path(path).suffix].summary(path) for path in sys.argv[1:]]))
