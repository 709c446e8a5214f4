"""How the fields in older files become today's.

When what a listed class stores changes, append a step here. That raises the format version. A
step maps a class's name in the file to a function that edits its fields in place. The fields hold
loaded values, themselves already brought up to date:

    def rename_offset(fields):
        fields["baseline_"] = fields.pop("offset_")

    STEPS = [{"BinaryForestClassifier": rename_offset}]  # from version 1 to 2

An unfitted estimator has only its parameters. Never edit a step that has been released.
"""

from collections.abc import Callable
from typing import Any

STEPS: list[dict[str, Callable[[dict[str, Any]], None]]] = []


def current_version() -> int:
    """Return the format version that this release writes."""
    return len(STEPS) + 1


def migrate(name: str, fields: dict[str, Any], version: int) -> None:
    """Bring the fields of one object, from a file of this version, up to date."""
    for step in STEPS[version - 1 :]:
        if name in step:
            step[name](fields)
