"""Named regions for mpitrace. Without libmpitrace.so they do nothing.

with mpitrace.region("level", 3):
    ...

@mpitrace.region("solve")
def solve(): ...
"""

import contextlib
import ctypes
import numbers
from typing import Iterator

__all__ = ["begin", "end", "region"]

_process = ctypes.PyDLL(None)
_traced = hasattr(_process, "mpitrace_region_begin")


def _text(value: object) -> "tuple[bytes, ctypes.c_size_t]":
    encoded = str(value).encode(errors="replace")
    return encoded, ctypes.c_size_t(len(encoded))


def begin(name: str, value: object = None) -> None:
    """Begins a region, which the profile keeps apart for each value: an integer, or anything as text."""
    if not _traced:
        return
    nothing = (None, ctypes.c_size_t(0))
    if isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63:
        _process.mpitrace_region_begin(*_text(name), ctypes.byref(ctypes.c_int64(int(value))), *nothing)
    else:
        _process.mpitrace_region_begin(*_text(name), None, *(nothing if value is None else _text(value)))


def end(name: str) -> None:
    """Ends the innermost region of this name, and any that are still open within it."""
    if _traced:
        _process.mpitrace_region_end(*_text(name))


@contextlib.contextmanager
def region(name: str, value: object = None) -> Iterator[None]:
    """A region around a `with` block, or around each call of a decorated function."""
    begin(name, value)
    try:
        yield
    finally:
        end(name)
