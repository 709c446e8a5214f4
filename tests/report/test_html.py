import re
from base64 import b64decode
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit

from zaptree import HurdleForestRegressor
from zaptree.datasets import make_trial
from zaptree.genomics import GenomicDesign, Genotypes, Trial
from zaptree.model_selection import CV1, evaluate
from zaptree.report import recommend, render_report

pytestmark = pytest.mark.filterwarnings("error")
TRAIT, MODEL, MARKER = '"><script>t</script>', "_<b>$m_$", "<script>$x_$"
ENVS, CHROMOSOME = ["<img src=x>$e_$", "試験\x01&amp;"], "<i>$c_$"
WARNING, SETTING = "<script>w</script>", "<iframe src=//x>{{ 7 * 7 }}"


@pytest.fixture(scope="module")
def run():
    """A trial with awkward names everywhere, in which one marker decides the counts."""
    simulated = make_trial(60, 30, 2, n_chromosomes=2, random_state=0)
    causal = simulated.markers.var().idxmax()
    markers = simulated.markers.rename(columns={causal: MARKER})
    marker_map = simulated.genetic_map.assign(chromosome=[CHROMOSOME] * 15 + ["z"] * 15)
    records = simulated.phenotypes[["line", "env"]].replace({"E1": ENVS[0], "E2": ENVS[1]})
    rate = 0.3 + 4 * markers[MARKER][records["line"]].to_numpy()
    records[TRAIT] = np.random.default_rng(0).poisson(rate).astype(float)
    records.loc[:2, TRAIT] = np.nan
    genotypes = Genotypes(markers.to_numpy(), markers.index, markers.columns, marker_map=marker_map)
    trial = Trial(records, genotypes)
    result = evaluate(
        {MODEL: HurdleForestRegressor(40), "ridge": Ridge(1e4)},
        trial,
        TRAIT,
        cv=CV1(3),
        design=GenomicDesign(features="markers", interaction=True),
        importance=True,
        progress=False,
    )
    return result, trial


def render(result, trial):
    settings = {"cv": "cv1", SETTING: {"files": [SETTING, None], "seed": 0}}
    html = render_report(result, trial, settings=settings, warnings=[WARNING, WARNING])
    return BeautifulSoup(html, "html.parser")


@pytest.fixture(scope="module")
def page(run):
    return render(*run)


def drawings(part):
    sources = [tag.get("src") or tag["srcset"] for tag in part.select("img, source")]
    return [b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in sources]


def drawn_text(part):
    return {text for svg in drawings(part) for text in ElementTree.fromstring(svg).itertext()}


def cells(part):
    rows = part.select("tbody tr")
    return [[" ".join(cell.text.split()) for cell in row.select("th, td")] for row in rows]


def sections(page):
    return [section["id"] for section in page.select("section")]


def test_the_answer_comes_first(run, page):
    order = ["answer", "data", "models", "importance", "genome", "calibration", "settings"]
    assert sections(page) == order
    assert recommend(run[0])["summary"].item() in page.select_one("#answer").text
    assert "untested lines" in page.select_one("#answer").text
    assert [link["href"] for link in page.select("nav a")] == [f"#{name}" for name in order[1:]]


def test_the_tables_hold_the_runs_numbers(run, page):
    result, trial = run
    y = trial.phenotypes[TRAIT].dropna()
    ((_, zeros, mean, largest, dispersion, *records),) = cells(page.select_one("#data"))
    assert (zeros, largest, records) == (f"{(y == 0).mean():.1%}", f"{y.max():g}", ["117", "3"])
    assert (mean, dispersion) == (f"{y.mean():.2f}", f"{y.var() / y.mean():.2f}")
    chosen = "model == @MODEL and scope == 'within' and metric == 'spearman'"
    value, error = result.metrics.query(chosen)[["value", "standard_error"]].iloc[0]
    best, *others = cells(page.select_one("#models"))
    assert best[:2] == [MODEL, f"{value:.3f} ± {error:.3f}"]
    assert [row[0] for row in others] == ["ridge", "environment-mean", "line-mean"]
    assert cells(page.select_one("#genome"))[0][0] == MARKER


def test_calibration_checks_the_best_model_with_a_distribution(run, page):
    rows = run[0].predictions.query("model == @MODEL")
    held = rows["observed"].between(rows["lower"], rows["upper"]).groupby(rows["fold"]).mean()
    calibration = page.select_one("#calibration")
    assert f"90% intervals held {held.mean():.0%}" in calibration.text
    assert {"Randomised PIT", "Square root of frequency"} <= drawn_text(calibration)


def test_the_page_can_make_no_request(page):
    passive = """html head meta link title style body header main section nav div span p a b i
        h1 h2 h3 table thead tbody tr th td details summary figure figcaption picture source img
        dl dt dd"""
    plain = "lang charset name content http-equiv rel class id open alt media aria-label style"
    for tag in page.find_all():
        assert tag.name in passive.split()
        for name, value in tag.attrs.items():
            assert name in plain.split() or value.startswith(("#", "data:"))
    assert not re.search(r"url\(|@import|image-set", str(page))
    (policy,) = page.select("meta[http-equiv]")
    assert policy["content"].startswith("default-src 'none';")
    for svg in drawings(page):
        assert not re.search(rb'href="(?!#|data:)|url\((?!#)|<script|@import', svg)


def test_names_stay_text(page):
    assert TRAIT in page.title.text
    assert all(image["alt"].endswith(TRAIT) for image in page.select("img"))
    assert page.select_one("#data").text.count(WARNING) == 1
    assert page.select_one("#settings").text.count(SETTING) == 2
    assert {MODEL, ENVS[0], "試験 &amp;"} <= drawn_text(page.select_one("#models"))
    assert MARKER in drawn_text(page.select_one("#importance"))
    assert CHROMOSOME in drawn_text(page.select_one("#genome"))


def test_the_same_run_gives_the_same_page_whatever_the_users_style(run, page):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert render(*run) == page
        assert matplotlib.rcParams["font.size"] == 30


def test_sections_without_content_are_left_out(run):
    result, trial = run
    page = render(replace(result, importances=result.importances[:0]), trial)
    assert sections(page) == ["answer", "data", "models", "calibration", "settings"]
    assert len(page.select("nav a")) == 4


@pytest.mark.parametrize("models", [{}, {"ridge": Ridge()}])
def test_one_fold_of_one_environment_with_a_trait_that_is_all_zeros(models):
    simulated = make_trial(30, 20, 1, random_state=0)
    kinship = pd.DataFrame(np.eye(30), simulated.markers.index, simulated.markers.index)
    trial = Trial(simulated.phenotypes.assign(clean=0), kinship=kinship)
    cv = ShuffleSplit(1, test_size=0.3, random_state=0)
    page = render(evaluate(models, trial, ["trait_1", "clean"], cv=cv, progress=False), trial)
    assert len(page.select(".answer.doubtful")) == 2
    assert not re.search(r"\b(nan|inf)\b", page.body.text, re.IGNORECASE)


def test_an_unknown_scheme_is_refused(run):
    with pytest.raises(ValueError, match=r"must be one of .* not 'CV3'"):
        render_report(*run, settings={"cv": "CV3"})
