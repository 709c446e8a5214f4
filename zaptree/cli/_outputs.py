"""Writing results: whole, over nothing that matters, and harmless in a spreadsheet."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

# A spreadsheet may also start a cell after a semicolon, a tab or a line break.
FORMULA = re.compile(r"^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+\-@＝＋－＠])")


def check_targets(targets: Iterable[Path], inputs: list[Path], overwrite: bool) -> None:
    """Refuse, before any work is done, what must not or cannot be written. Make its folder."""
    for target in targets:
        if target.exists():
            if any(target.samefile(path) for path in inputs):
                raise ValueError(f"{target} is an input of this run. Choose another --out.")
            if not target.is_file():
                raise ValueError(f"{target} is not a file. Choose another --out.")
            if not overwrite:
                raise ValueError(f"{target} exists. Choose another --out, or give --overwrite.")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            reason = "it is a file" if target.parent.is_file() else error.strerror
            raise ValueError(f"Cannot write in the folder {target.parent}: {reason}.") from error


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table, with an apostrophe before any text that would start a formula."""
    texts = {
        str(name): cells.map({text: _defused(text) for text in cells.dropna().unique()})
        for name, cells in table.select_dtypes(["object", "str"]).items()
    }
    table.assign(**texts).to_csv(path, index=False, float_format="%.15g", lineterminator="\n")


def _defused(text: str) -> str:
    return FORMULA.sub("'", text).replace("\r", "\n")  # the writer would leave a CR unquoted
