"""Arguments, errors and warnings.

`traces` has three late messages, `later` a newer run, and `stuck` a killed run of the program `<b>`.
"""

import contextlib
import logging.handlers
import os
import shutil
import warnings
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import mpitrace


@contextlib.contextmanager
def raises(kind: type[Exception], text: str) -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert text in str(error) and "Usage" not in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}: {text}")


def calls(**filters: object) -> int:
    return sum(run.profile(**filters)["calls"].to_pylist())


warnings.simplefilter("error")
run = mpitrace.open(Path("traces"))
assert (run.folder, run.number, run.ranks) == (Path.cwd() / "traces", 1, 2)

assert calls() == calls(ranks=range(2)) == calls(ranks="0-1") == calls(function=["send", "recv"]) == 6
assert calls(ranks=0) == calls(ranks={1}) == calls(function="MPI_Send", comm=None) == 3
assert calls(since=timedelta(microseconds=100)) == calls(since="0.1ms") == 4
assert run.wait_states(until="100us").read_all()["time_ns"].to_pylist() == [40_000]
nothing = run.matrix(traffic="rma")
assert (nothing.num_rows, nothing.column_names) == (0, ["from", "to", "messages", "bytes"])
assert "function" in run.dump(since="60us", until="61us").column_names

with raises(mpitrace.Error, "there is no folder -nowhere"):
    mpitrace.open("-nowhere")
with raises(mpitrace.Error, "there is no run 2"):
    mpitrace.open(run=2)
with raises(mpitrace.Error, "possible values: p2p"):
    run.matrix(traffic="air")
with raises(mpitrace.Error, "give a unit"):
    run.profile(since=5)
with raises(mpitrace.Error, "--ranks"):
    run.calls(ranks=7)
with raises(mpitrace.Error, "function is empty"):
    run.profile(function=[])
with raises(mpitrace.Error, "There are: patterns"):
    run.waits(table="rows")
with raises(mpitrace.Error, "none of these commands"):
    run.text("run")
with raises(TypeError, "profile(): got an unexpected keyword argument 'rank'"):
    run.profile(rank=0)
with raises(AttributeError, "opne"):
    mpitrace.opne

with warnings.catch_warnings(record=True) as warned:
    warnings.simplefilter("always")
    stuck = mpitrace.open("stuck")
    assert stuck.check()["kind"].to_pylist() == ["unexplained_end"]
    assert "&lt;b&gt;" in stuck._repr_html_()
    assert stuck.calls().read_all()["finished"].to_pylist() == [False, False]
assert len(warned) == 4 and {(it.category, it.filename) for it in warned} == {
    (mpitrace.TraceWarning, __file__)
}

# A run stays the same one when the process moves, and when its folder gains another.
notes = logging.handlers.BufferingHandler(capacity=10)
logging.getLogger("mpitrace").addHandler(notes)
odd = Path(os.fsdecode(b"odd \xff")).absolute()
shutil.copytree("traces", odd)
copy = mpitrace.open(odd.name)
os.chdir("/")
assert copy.matrix() == run.matrix()
os.chdir(odd.parent)
shutil.copytree("later", odd, dirs_exist_ok=True)
assert copy.profile() == run.profile() != mpitrace.open(odd).profile()
assert "holds 2 runs" in notes.buffer[-1].getMessage()

# The site's defaults are those of the installation that the package belongs to.
Path("prefix/etc").mkdir()
Path("prefix/etc/mpitrace.conf").write_text("MPITRACE_DIR=elsewhere\n")
with raises(mpitrace.Error, "there is no folder elsewhere"):
    mpitrace.open()
