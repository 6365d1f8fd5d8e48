"""The commands as `trace-tools` describes them: their signatures, and the words for their arguments."""

from __future__ import annotations

import json
import keyword
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from inspect import Parameter
from typing import Any

from . import _native

_PATH = "str | os.PathLike[str]"
# The annotation of an option, by the name that `--help` gives its value.
_TYPES = {
    "DIR": _PATH,
    "FILE": _PATH,
    "FILE.svg": _PATH,
    "PATH": _PATH,
    "LIST": "str | int | Iterable[int | str]",
    "N": "int",
    "TIME": "str | datetime.timedelta",
    "FACTOR": "str | float",
    "ID": "str | int",
}


@dataclass(frozen=True)
class Option:
    """An option of a command. `commands/embedded.rs` explains the fields."""

    long: str
    help: str
    value_name: str | None
    choices: list[str]
    repeats: bool
    required: bool
    suits_json: bool

    @property
    def name(self) -> str:
        name = self.long.replace("-", "_")
        return f"{name}_" if keyword.iskeyword(name) else name

    def parameter(self) -> Parameter:
        if self.value_name is None:
            return Parameter(self.name, Parameter.KEYWORD_ONLY, default=False, annotation="bool")
        types = f"Literal{self.choices}" if self.choices else _TYPES.get(self.value_name, "str")
        if self.repeats:
            types = f"{types} | Iterable[{types}]"
        if self.required:
            return Parameter(self.name, Parameter.KEYWORD_ONLY, annotation=types)
        return Parameter(self.name, Parameter.KEYWORD_ONLY, default=None, annotation=f"{types} | None")

    def words(self, value: object) -> list[str]:
        if value is None:
            return []
        if self.value_name is None:
            return [f"--{self.long}"] if value else []
        if isinstance(value, (str, bytes)) or not isinstance(value, Iterable):
            return [f"--{self.long}={word(value)}"]
        items = [word(item) for item in value]
        if not items:
            # No option at all would keep everything.
            raise _native.Error(f"{self.name} is empty")
        return [f"--{self.long}={item}" for item in (items if self.repeats else [",".join(items)])]


def word(value: object) -> str:
    """One value as it is typed."""
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    return os.fsdecode(value) if isinstance(value, (bytes, os.PathLike)) else str(value)


@dataclass(frozen=True)
class Method:
    """A command, or a stream of rows. `commands/embedded.rs` explains the fields."""

    name: str
    words: list[str]
    about: str
    kind: str
    field: str | None
    takes_several: bool
    options: dict[str, Option]

    @staticmethod
    def of(facts: dict[str, Any]) -> Method:
        gives = facts.pop("gives")
        options = [Option(**option) for option in facts.pop("options")]
        by_name = {option.name: option for option in options}
        return Method(**facts, kind=gives["kind"], field=gives.get("field"), options=by_name)

    def command_line(self, folders: Iterable[str], arguments: Mapping[str, object], *more: str) -> list[str]:
        for name in arguments.keys() - self.options.keys():
            raise TypeError(f"{self.name}() got an unexpected keyword argument {name!r}")
        options = [word for name, value in arguments.items() for word in self.options[name].words(value)]
        return [*self.words, *options, *more, "--", *folders]


METHODS = {method.name: method for method in map(Method.of, json.loads(_native.methods()))}
