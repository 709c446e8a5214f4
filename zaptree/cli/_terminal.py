"""What the commands print. Text from users' files is never read as markup or control codes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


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
