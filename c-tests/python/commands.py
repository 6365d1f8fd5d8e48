"""Each method against what `trace-tools` prints, on real runs: `one` of one rank, and `traces` of two."""

import json
import logging
import os
import subprocess
import warnings
from pathlib import Path
from typing import Any

import mpitrace
import pyarrow
import pyarrow.parquet


def tool(*words: object) -> str:
    command = [os.environ["TOOL"], *map(str, words)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def without_nulls(value: Any) -> Any:
    """A table has null where an object of JSON lacks a field."""
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None} or None
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


# On a busy machine, `predict` warns of stalls.
warnings.simplefilter("ignore", mpitrace.TraceWarning)
run, one = mpitrace.open(), mpitrace.open("one")
this, that = f"{run.folder}@1", f"{one.folder}@1"
topology = "package:2 core:2 pu:1"
CASES = [
    (run.advise(), "advice", ["advise"]),
    (run.check(full=True), "findings", ["check", "--full"]),
    (run.diff(one), "functions", ["diff", this, that]),
    (mpitrace.diff(old=[one], new=[run], table="sites"), "sites", ["diff", that, this]),
    (run.efficiency(weak=True), "runs", ["efficiency", this, "--weak"]),
    (run.info(), "progress", ["info", run.folder]),
    (run.iterations(by="function"), "iterations", ["iterations", "--by", "function"]),
    (run.jobs(), "jobs", ["jobs", run.folder]),
    (run.matrix(traffic="all", ranks=1), "cells", ["matrix", "--traffic", "all", "--ranks", 1]),
    (run.place(topology=topology), "placement", ["place", "--topology", topology]),
    (run.predict(latency="2us"), "by_rank", ["predict", "--latency", "2us"]),
    (run.profile(by=["rank", "site"]), "rows", ["profile", "--by", "rank,site"]),
    (mpitrace.scale(one, "traces"), "runs", ["scale", that, "traces"]),
    (run.waits(), "patterns", ["waits"]),
    (run.waits(table="critical_path"), "critical_path", ["waits"]),
    (run.watch(), "states", ["watch"]),
]
for table, field, words in CASES:
    table.validate(full=True)
    expected = json.loads(tool(*words, "--json"))[field]
    assert without_nulls(table.to_pylist()) == without_nulls(expected), (words, table, expected)
    assert table.num_columns > 0, words

assert run.json("waits") == json.loads(tool("waits", "--json"))
assert run.waits(table="waiting_ns").to_pydict() == {"waiting_ns": run.json("waits")["waiting_ns"]}
assert run.text("profile", top=2) == tool("profile", "--top", 2)
events = [json.loads(line) for line in tool("dump", "--json", "--function", "send").splitlines()]
assert events and without_nulls(run.dump(function="send").to_pylist()) == without_nulls(events)
assert run.dump().num_rows == len(tool("dump", "--json").splitlines())

logging.getLogger("mpitrace").disabled = True
STREAMS = {"calls": run.calls, "messages": run.messages, "waits": run.wait_states, "samples": run.samples}
for name, stream in STREAMS.items():
    assert run.export(to="parquet", table=name, output=Path(name)) is None
    assert stream().read_all().to_pylist() == pyarrow.parquet.read_table(name).to_pylist(), name
