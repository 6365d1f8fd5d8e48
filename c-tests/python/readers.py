"""pandas, Polars and DuckDB on 35,000 messages of 8 bytes, for each of which the receiver waits 40 us."""

import duckdb
import mpitrace
import pandas
import polars
import pyarrow

ROUNDS = 35_000
run = mpitrace.open()

calls = run.calls().read_all()
calls.validate(full=True)
assert calls.num_rows == 2 * ROUNDS and calls["rank"].num_chunks > 1
counts = {"MPI_Send": ROUNDS, "MPI_Recv": ROUNDS}
assert calls.to_pandas().groupby("function")["calls"].sum().to_dict() == counts
assert dict(polars.DataFrame(calls).group_by("function").len().rows()) == counts
assert dict(duckdb.execute("select function, count(*) from calls group by all").fetchall()) == counts

messages = run.messages()
assert duckdb.execute("select count(*), sum(bytes) from messages").fetchall() == [(ROUNDS, 8 * ROUNDS)]
assert polars.DataFrame(run.wait_states())["time_ns"].sum() == 40_000 * ROUNDS
assert polars.DataFrame(run.samples()).shape[0] == 0

sites = run.profile(by="site")
assert duckdb.execute("select path[-1], line from sites order by line").fetchall() == [
    ("MPI_Send", 5),
    ("MPI_Recv", 9),
]
assert sorted(polars.DataFrame(sites)["line"]) == sorted(sites.to_pandas()["line"]) == [5, 9]


def address(column: pyarrow.Array | pyarrow.ChunkedArray) -> int:
    return (column.chunk(0) if isinstance(column, pyarrow.ChunkedArray) else column).buffers()[1].address


# The readers use the very memory that the table has.
for table in (sites, calls.slice(0, 1000)):
    in_polars = polars.DataFrame(table)["time_ns"].to_arrow()
    in_pandas = pyarrow.array(table.to_pandas(types_mapper=pandas.ArrowDtype)["time_ns"])
    assert address(table["time_ns"]) == address(in_polars) == address(in_pandas)
