"""The library's errors and warnings, as plain lines that name the commands' options."""

import io
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import typer

from zaptree.cli._terminal import say

# The library's parameters, as the commands spell them. A reader adds its own while it runs.
OPTIONS = {
    **{name: f"--{name}" for name in ("genotypes", "kinship", "select", "weights", "line")},
    **{name: f"--{name}" for name in ("orientation", "coding", "ploidy", "skip")},
    "loose_ids": "--loose-ids",
    "lines": "--line-ids",
}
QUOTED = r"""'[^']*'|"[^"]*\""""
PARAMETER = re.compile(
    rf"(?<!\w)(?:{QUOTED})|^(?P<subject>\w+)(?= (?:must|has|names) )"
    rf"|(?<=\s)(?:read_\w+ |the reader )?(?P<other>the other )?(?P<name>\w+)="
    rf"(?P<value>{QUOTED}|\[(?:{QUOTED}|, )*\]|True|-?\d+(?:\.\d+)?)?"
)


def respell(message: str, options: Mapping[str, str] = OPTIONS) -> str:
    """Turn a library message's `name='x'` into the command's `--table 'x'`."""

    def spell(found: re.Match[str]) -> str:
        option, value = options.get(found["subject"] or found["name"]), found["value"] or "True"
        if option is None:
            return found[0]
        if value.startswith("["):
            value = repr(",".join(name[1:-1] for name in re.findall(QUOTED, value)))
        if option == "--orientation":
            value = value.replace("_", "-")
        return (found["other"] or "") + (option if value == "True" else f"{option} {value}")

    return PARAMETER.sub(spell, message).replace("(min_overlap=0.8)", "(80% is needed)")


@contextmanager
def spelling(options: Mapping[str, str]) -> Iterator[None]:
    """Respell the errors of a reader, whose parameters the other reader has too."""
    try:
        yield
    except ValueError as error:
        raise ValueError(respell(str(error), {**OPTIONS, **options})) from error


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Print each distinct warning as one line when it comes, and yield the growing list."""
    texts: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := respell(str(message))) not in texts:
            texts.append(text)
            say(f"Warning: {text}", "yellow", to_errors=True)

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = show
        yield texts


@contextmanager
def plain_messages() -> Iterator[None]:
    """End a command with one line and a non-zero exit where its input is at fault."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a name that its code page lacks
    try:
        with collected_warnings():
            yield
    except BrokenPipeError:
        raise
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        if isinstance(error, TypeError) and " must be " not in str(error):
            raise  # a fault of ours, unlike a value of the wrong type in --grid
        say(f"Error: {_explain(error)}", "red", to_errors=True)
        raise typer.Exit(1) from error


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename2 or error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Fewer folds at once (--jobs) take less."
    return " ".join([respell(str(error)), *getattr(error, "__notes__", [])])
