"""What the commands print. Text from users' files is never read as markup or control codes."""

import io
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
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


def printable(text: Any) -> str:
    """Return the text on one line, with nothing that a terminal would obey."""
    return CONTROL_CODES.sub(" ", str(text))


def say(text: str = "", style: str = "", *, to_errors: bool = False) -> None:
    """Print one line, which only the terminal wraps."""
    Console(stderr=to_errors).print(Text(printable(text), style), soft_wrap=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], n_labels: int = 1) -> None:
    """Print a table whose first columns are labels, and whose others are numbers."""
    columns = (
        Column(Text(printable(name)), justify="left" if j < n_labels else "right", overflow="fold")
        for j, name in enumerate(headings)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)


def figure(value: float, digits: int = 3) -> str:
    """Return so many significant digits, and all of a larger number's; a dash for NaN."""
    if value != value:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def percent(share: float) -> str:
    """Return a share as a whole percentage; a dash for NaN."""
    return f"{share:.0%}" if share == share else "-"


def counted(count: int, noun: str) -> str:
    """Return "1 line" or "1,200 lines"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
