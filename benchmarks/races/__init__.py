"""Every feature beside its peers, on small, large and awkward inputs."""

from benchmarks.races import commands, files, forests, genomics, regressions, scores
from benchmarks.races._race import RACES, measure

__all__ = ["RACES", "commands", "files", "forests", "genomics", "measure", "regressions", "scores"]
