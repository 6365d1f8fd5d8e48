"""Runs a command line, and gives its answer as text, a table or a stream of batches.

Only the last two load pyarrow.
"""

from __future__ import annotations

import functools
import logging
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, TypeVar

from ._native import Command, Error

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")


class TraceWarning(UserWarning):
    """The answer may be partial, as for a killed job or a damaged file."""

    __module__ = "mpitrace"


def text(words: Sequence[str]) -> str:
    """All that the command prints."""
    return _wait(Command(words, _tool()), Command.text)


def table(words: Sequence[str], field: str | None, main_field: str | None) -> pyarrow.Table:
    """A list in the command's JSON, or without a field each line of it."""
    import pyarrow

    objects, header = _wait(Command(words, _tool()), Command.objects)
    rows = pyarrow.Table.from_batches([pyarrow.record_batch(objects)])
    if field is not None:
        rows = _list_in(rows, field)
    if rows.num_rows == 0 and field == main_field:
        return pyarrow.table({name: pyarrow.nulls(0) for name in header})
    return rows


def _list_in(answer: pyarrow.Table, field: str) -> pyarrow.Table:
    import pyarrow

    lists = [column.name for column in answer.schema if pyarrow.types.is_list(column.type)]
    if field not in lists:
        raise Error(f"the answer has no table {field}. There are: {', '.join(lists)}")
    items = answer[field].chunk(0).values
    if pyarrow.types.is_struct(items.type):
        return pyarrow.Table.from_struct_array(items)
    return pyarrow.table({field: items})


def batches(words: Sequence[str]) -> pyarrow.RecordBatchReader:
    """A table that is read as it is consumed. What the command refuses is raised at once."""
    import pyarrow

    command = Command(words, _tool())
    schema = pyarrow.record_batch(_wait(command, Command.next_batch)).schema

    def remaining() -> Iterator[pyarrow.RecordBatch]:
        while (rows := _wait(command, Command.next_batch)) is not None:
            yield pyarrow.record_batch(rows)

    return pyarrow.RecordBatchReader.from_batches(schema, remaining())


def _wait(command: Command, read: Callable[[Command], T]) -> T:
    try:
        return read(command)
    finally:
        for is_warning, remark in command.take_remarks():
            if is_warning:
                warnings.warn(remark, TraceWarning, stacklevel=_level_of_caller())
            else:
                logging.getLogger("mpitrace").warning("note: %s", remark)


def _level_of_caller() -> int:
    """The `stacklevel` of the first frame outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level


@functools.cache
def _tool() -> Path | None:
    """The `trace-tools` that was installed with this package, whose site's defaults apply here too."""
    tools = (prefix / "bin/trace-tools" for prefix in Path(__file__).parents[:5])
    return next((tool for tool in tools if tool.is_file()), None)
