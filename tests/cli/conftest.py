import os

import pytest
from typer.testing import CliRunner

from zaptree.cli import app
from zaptree.datasets import make_trial
from zaptree.genomics import vanraden_kinship


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    """A trial of 30 lines, and 10 untested ones, as files in the working folder."""
    monkeypatch.chdir(tmp_path)
    data = make_trial(40, 60, 3, 2, random_state=0)
    tested = data.markers.index[:30]
    data.records = data.phenotypes[data.phenotypes["line"].isin(tested)].reset_index(drop=True)
    data.records = data.records.rename(columns={"trait_1": "PTR", "trait_2": "SB"})
    data.records.to_csv("trial.csv", index=False)
    data.markers[:30].to_csv("markers.csv")
    data.markers.to_csv("all.csv")
    vanraden_kinship(data.markers[:30]).to_csv("kinship.csv")
    vanraden_kinship(data.markers).to_csv("all-kinship.csv")
    return data


class Shell:
    """Runs a command line, given as one string and then any arguments with spaces in them."""

    def __call__(self, line, *more):
        return CliRunner().invoke(
            app, [*line.split(), *map(os.fspath, more)], catch_exceptions=False
        )

    def ok(self, line, *more):
        result = self(line, *more)
        assert result.exit_code == 0, result.output
        return result.output

    def refused(self, line, *more):
        result = self(line, *more)
        assert result.exit_code == 1, result.output
        *warnings, error = result.stderr.splitlines()
        assert error.startswith("Error: ")
        assert all(warning.startswith("Warning: ") for warning in warnings)
        return error


@pytest.fixture
def zaptree(simulated):
    return Shell()
