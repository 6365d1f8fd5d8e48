"""`open`, `Run`, and a function for each command that reads several folders."""

from __future__ import annotations

import html
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

from . import _answers, _native
from ._methods import METHODS, Method, word

# The options that say which run is read. They are given to `open`.
_CHOICE = ("run", "job")
_RETURNS = {
    "list": "pyarrow.Table",
    "lines": "pyarrow.Table",
    "batches": "pyarrow.RecordBatchReader",
    "files": "None",
}


class Run:
    """One run in a trace folder, from `mpitrace.open`. Each method reads the files as they are then."""

    __module__ = "mpitrace"

    folder: Path
    number: int
    program: str
    ranks: int
    wall_ns: int

    def __init__(self, facts: Mapping[str, Any], sites: Mapping[str, object]) -> None:
        vars(self).update(facts, folder=Path(os.fsdecode(bytes(facts["folder"]))))
        self._sites = sites

    def json(self, command: str, /, *others: Run | str | os.PathLike[str], **options: object) -> Any:
        """The whole answer of a command, as its JSON: `run.json("waits")["efficiency"]`."""
        method = _command(command, "list")
        return json.loads(_answers.text(_command_line(method, [self, *others], options, "--format=json")))

    def text(self, command: str, /, *others: Run | str | os.PathLike[str], **options: object) -> str:
        """What a command prints for people: `print(run.text("advise"))`."""
        return _answers.text(_command_line(_command(command, "list", "lines"), [self, *others], options))

    def summary(self) -> str:
        """Where the time goes and what to fix first, as `trace-tools run` says at the end of a job."""
        return _answers.text(["summary", *_input(self.folder, run=self.number, **self._sites)]).strip("\n")

    def __repr__(self) -> str:
        return f"<mpitrace.Run {self.number} of {str(self.folder)!r}: {self.program!r}, {self.ranks} ranks>"

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(self.summary())}</pre>'


def open(
    folder: str | os.PathLike[str] | None = None,
    *,
    run: int | None = None,
    job: str | int | None = None,
    sysroot: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
    through: str | Iterable[str] | None = None,
) -> Run:
    """Opens the newest run in a folder, or the one that `run` or `job` names.

    The default folder is $MPITRACE_DIR, or traces. `sysroot` and `through` apply to every method.
    """
    sites = {"sysroot": _kept(sysroot), "through": _kept(through)}
    return Run(json.loads(_answers.text(["open", *_input(folder, run=run, job=job, **sites)])), sites)


def _kept(value: object) -> object:
    """A value that can be used again, which an iterator cannot."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, (str, bytes)) else value


def _input(folder: object, **options: object) -> list[str]:
    """The arguments that say which trace to read, as every command takes them."""
    words = [word for name, value in options.items() for word in METHODS["info"].options[name].words(value)]
    return words if folder is None else [*words, "--", word(folder)]


def _command(name: str, *kinds: str) -> Method:
    known = [method.name for method in METHODS.values() if method.kind in kinds]
    if name not in known:
        raise _native.Error(f"{name} is none of these commands: {', '.join(known)}")
    return METHODS[name]


def _command_line(
    method: Method, runs: Sequence[object], given: Mapping[str, object], *more: str
) -> list[str]:
    def name_of(run: object) -> object:
        if not isinstance(run, Run):
            return run
        # The commands that compare runs take DIR@N, and they all have --all-runs.
        return f"{run.folder}@{run.number}" if "all_runs" in method.options else run.folder

    options = {}
    for name, value in given.items():
        options[name] = [name_of(item) for item in value] if isinstance(value, list) else name_of(value)
    if runs and isinstance(first := runs[0], Run):
        for name, value in {"run": first.number, **first._sites}.items():
            if name in method.options and options.get(name) is None:
                options[name] = value
    return method.command_line([word(name_of(run)) for run in runs], options, *more)


def _answer(method: Method, runs: Sequence[object], options: dict[str, Any]) -> object:
    if method.kind == "batches":
        return _answers.batches(_command_line(method, runs, options))
    if method.kind == "files":
        _answers.text(_command_line(method, runs, options))
        return None
    field = options.pop("table", None) or method.field
    return _answers.table(_command_line(method, runs, options, "--format=json"), field, method.field)


def _function(method: Method, *, of_run: bool) -> Callable[..., object]:
    """A command as a method of `Run`, or as a function of the module."""
    chosen_already = _CHOICE if of_run and not method.takes_several else ()
    options = [it for it in method.options.values() if it.suits_json and it.name not in chosen_already]
    helps = {option.name: option.help for option in options}
    parameters = [Parameter("self", Parameter.POSITIONAL_ONLY)] if of_run else []
    if method.takes_several:
        name = "others" if of_run else "runs"
        parameters.append(
            Parameter(name, Parameter.VAR_POSITIONAL, annotation="Run | str | os.PathLike[str]")
        )
    parameters += [option.parameter() for option in options]
    if method.kind == "list":
        parameters.append(Parameter("table", Parameter.KEYWORD_ONLY, default=method.field, annotation="str"))
        helps["table"] = "Which list of the command's JSON to give"
    signature = Signature(parameters, return_annotation=_RETURNS[method.kind])

    def function(*runs: object, **options: object) -> object:
        try:
            signature.bind(*runs, **options)
        except TypeError as error:
            raise TypeError(f"{method.name}(): {error}") from None
        return _answer(method, runs, options)

    function.__module__ = "mpitrace"
    function.__name__ = method.name
    function.__qualname__ = f"Run.{method.name}" if of_run else method.name
    function.__doc__ = "\n".join([method.about, "", *(f"{name}: {text}" for name, text in helps.items())])
    vars(function)["__signature__"] = signature
    return function


PUBLIC = {
    "__version__": _native.version,
    "Error": _native.Error,
    "TraceWarning": _answers.TraceWarning,
    "Run": Run,
    "open": open,
}
for _method in METHODS.values():
    setattr(Run, _method.name, _function(_method, of_run=True))
    if _method.takes_several:
        PUBLIC[_method.name] = _function(_method, of_run=False)
