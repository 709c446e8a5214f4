"""Telling the user what was understood and what was left out."""

from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from typing import Any


class DataWarning(UserWarning):
    """Something in the data deserves a look, such as ids that match nothing."""


class Report(dict[str, Any]):
    """Findings by name, as values that JSON can hold. `str` gives one finding per row."""

    def __str__(self) -> str:
        width = max(map(len, self), default=0)
        return "\n".join(
            f"{name.replace('_', ' '):{width}}  {_show(finding)}" for name, finding in self.items()
        )

    def note(self, **findings: Any) -> None:
        """Add the findings that are not empty or zero."""
        self.update({name: finding for name, finding in findings.items() if finding})


def name_some(names: Iterable[Any], limit: int = 5) -> str:
    """Quote the first few names and count the rest."""
    return _join([repr(str(name)[:60]) for name in names], limit)


def name_nearest(name: Any, known: Iterable[Any], limit: int = 5) -> str:
    """Quote the known names that are most like this one, whatever their letter case."""

    def likeness(other: Any) -> float:
        return SequenceMatcher(
            None, str(name).casefold()[:200], str(other).casefold()[:200]
        ).ratio()

    return name_some(sorted(known, key=likeness, reverse=True)[:limit], limit)


def require_names(names: Iterable[Any], known: Collection[Any], kind: str) -> None:
    """Refuse the first unknown name, and offer the nearest known ones."""
    for name in names:
        if name not in known:
            raise ValueError(
                f"There is no {kind} {name!r}. The nearest: {name_nearest(name, known)}."
            )


def _show(finding: Any) -> str:
    if isinstance(finding, dict):
        return _join([f"{name!r} ({detail})" for name, detail in finding.items()], 10) or "none"
    if isinstance(finding, list):
        return name_some(finding, 10) or "none"
    return str(finding)


def _join(items: list[str], limit: int) -> str:
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more
