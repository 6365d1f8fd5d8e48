"""Writes the type stubs of a built package `mpitrace`, whose methods exist only at run time.

usage: stubs.py FOLDER_OF_THE_PACKAGE
"""

import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

IMPORTS = """\
import datetime
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import pyarrow  # type: ignore

from .regions import begin as begin
from .regions import end as end
from .regions import region as region
"""


class Source(str):
    """An annotation, which a signature is to show without quotes."""

    def __repr__(self) -> str:
        return self


def docstring(thing: object) -> str:
    text = (inspect.getdoc(thing) or "").replace("\\", "\\\\").replace('"', '\\"')
    return f'"""{text}"""'


def block(head: str, *body: str) -> str:
    return f"{head}:\n" + textwrap.indent("\n".join(body), "    ")


def function_stub(function: Callable[..., object]) -> str:
    signature = inspect.signature(function)
    parameters = [
        it if it.annotation is it.empty else it.replace(annotation=Source(it.annotation))
        for it in signature.parameters.values()
    ]
    signature = signature.replace(
        parameters=parameters, return_annotation=Source(signature.return_annotation)
    )
    return block(f"def {function.__name__}{signature}", docstring(function))


def class_stub(kind: type) -> str:
    fields = [f"{name}: {annotation}" for name, annotation in inspect.get_annotations(kind).items()]
    methods = [function_stub(member) for name, member in vars(kind).items() if not name.startswith("_")]
    return block(f"class {kind.__name__}({kind.__bases__[0].__name__})", docstring(kind), *fields, *methods)


def stubs(public: dict[str, object]) -> Iterator[str]:
    for name, thing in public.items():
        if isinstance(thing, type):
            yield class_stub(thing)
        elif callable(thing):
            yield function_stub(thing)
        else:
            yield f"{name}: {type(thing).__name__}"


if __name__ == "__main__":
    package = Path(sys.argv[1])
    sys.path.insert(0, str(package.parent))
    everything = stubs(import_module("mpitrace._reading").PUBLIC)
    (package / "__init__.pyi").write_text("\n\n".join([IMPORTS, *everything]) + "\n", encoding="utf-8")
