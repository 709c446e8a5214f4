"""Files from every release must load whole. When these fail, see persistence/_migrations.py."""

import inspect
import re
import zipfile

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import zaptree
from zaptree.persistence import _migrations
from zaptree.persistence._graph import CODECS, listed_name
from zaptree.persistence._own import OWN

from .golden_models import GOLDEN, answers, fit, recorded

FILES = sorted(GOLDEN.glob("v*/*.zaptree"))
CURRENT = GOLDEN / f"v{_migrations.current_version()}"


def layout(value, place=""):
    """Yield the way to each thing that zaptree's classes store, and its kind."""
    name = listed_name(value)
    if isinstance(value, np.ndarray):
        yield f"{place}: array of {value.dtype.names or value.dtype.kind} in {value.ndim}-D"
    elif name == "dict":
        for key, item in value.items():
            yield from layout(item, f"{place}[{key!r}]")
    elif name in OWN and name != "Report":  # a report's findings are free in form
        yield f"{place}: {name}"
        for key, item in OWN[name].dump(value).items():
            yield from layout(item, f"{place}.{key}")
    elif name == "sklearn.Pipeline":
        yield from layout(value.steps, f"{place}.steps")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from layout(item, f"{place}[]")
    else:
        is_number = isinstance(value, int | float | np.number | np.bool_)
        yield f"{place}: {'number' if is_number else name or type(value).__name__}"


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_an_old_model_gives_the_answers_that_it_gave(file):
    asked, expected = recorded(file)
    found = answers(zaptree.load(file), asked)
    for name, values in expected.items():
        if isinstance(values[0], str):
            assert found[name].tolist() == values
        else:
            np.testing.assert_allclose(found[name], values, rtol=1e-5, atol=1e-9, err_msg=name)


def test_stored_attributes_change_only_with_a_migration(fitted):
    name, model, _ = fitted
    assert (CURRENT / f"{name}.zaptree").exists(), "Run golden_models.py."
    for file in GOLDEN.glob(f"v*/{name}.zaptree"):
        old, new = set(layout(zaptree.load(file))), set(layout(model))
        if name == "other_parameters":  # the lists may grow
            new &= old
        assert old == new, f"{file} no longer loads as today's model. Add a migration."


@pytest.mark.parametrize("change", ["rename", "add", "reshape"])
def test_the_layout_shows_a_changed_attribute(change, round_trip):
    model = fit("hurdle_forest")[0]
    changed = round_trip(model)
    assert set(layout(changed)) == set(layout(model))
    part = changed.regressor_[0]
    if change == "rename":
        part.baseline_ = vars(part).pop("offset_")
    elif change == "add":
        part._cache = None
    else:
        part.offset_ = np.array([part.offset_])
    assert set(layout(changed)) != set(layout(model))


def test_migrations_run_in_order_and_only_on_older_files(tmp_path, monkeypatch):
    def rename(fields):
        fields["penalty"] = fields.pop("alpha")

    def double(fields):
        fields["penalty"] *= 2

    steps = list(_migrations.STEPS)
    zaptree.save([zaptree.PoissonRidge(alpha=3)], tmp_path / "first")
    monkeypatch.setattr(_migrations, "STEPS", [*steps, {"PoissonRidge": rename}])
    zaptree.save(zaptree.load(tmp_path / "first"), tmp_path / "second")
    _migrations.STEPS.append({"PoissonRidge": double})
    zaptree.save(zaptree.load(tmp_path / "second"), tmp_path / "third")
    for number, file in enumerate(("first", "second", "third"), start=len(steps) + 1):
        assert zaptree.persistence.describe(tmp_path / file)["format_version"] == number
        assert zaptree.load(tmp_path / file)[0].penalty == 6


def test_every_public_estimator_is_listed():
    modules = (zaptree, zaptree.genomics, zaptree.model_selection)
    public = [getattr(module, name) for module in modules for name in module.__all__]
    estimators = {c for c in public if inspect.isclass(c) and issubclass(c, BaseEstimator)}
    assert len(estimators) >= 15
    assert estimators <= {codec.resolve() for codec in OWN.values()}


def test_every_listed_name_is_in_a_golden_file_and_no_module_path_is():
    text = "".join(zipfile.Path(file, "model.json").read_text() for file in CURRENT.iterdir())
    assert set(re.findall(r'"type":"([^"]+)"', text)) == set(CODECS)
    assert "zaptree." not in text


def test_every_format_has_golden_files_and_they_are_small():
    versions = range(1, _migrations.current_version() + 1)
    assert {file.parent.name for file in FILES} == {f"v{version}" for version in versions}
    assert sum(file.stat().st_size for file in CURRENT.iterdir()) < 300_000
