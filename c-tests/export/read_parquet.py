"""Gives the rows of a Parquet file, and sums them up if they are calls."""

from collections import Counter
from typing import Any

import pyarrow.parquet


def summary(path: str) -> dict[str, Any]:
    table = pyarrow.parquet.read_table(path)
    calls, time_ns, unfinished = (Counter[str]() for _ in range(3))
    rows = table.to_pylist()
    for row in rows if "finished" in table.column_names else []:
        assert row["time_ns"] <= row["end_ns"] - row["start_ns"]
        if row["finished"]:
            calls[row["function"]] += row["calls"]
            time_ns[row["function"]] += row["time_ns"]
        else:
            unfinished[row["function"]] += 1
    return {
        "calls": calls,
        "time_ns": time_ns,
        "unfinished": unfinished,
        "columns": [[field.name, str(field.type)] for field in table.schema],
        "rows": rows,
    }
