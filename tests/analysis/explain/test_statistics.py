"""The statistics of a recursive logit, against a multinomial logit that is fitted here."""

import io
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from parallel_roads import (
    ATTRIBUTES,
    NAMES,
    as_paths,
    draw_choices,
    multinomial_logit,
    parallel_links,
)
from scipy import stats

import procab

# Every choice is made three times over, so the clustered variances are about thrice the classical.
CHOICES = draw_choices(200, repeats=3)


def fit(features, choices=CHOICES, links=None, **fixed):
    links = parallel_links() if links is None else links
    return procab.fit(as_paths(choices), links, features=features, offsets=False, fixed=fixed)


fitted = cache(fit)
ALL = "minutes,toll,lights"


def test_the_covariances_are_those_of_the_textbook():
    weights, _, information, robust = multinomial_logit(CHOICES)
    model = fitted(ALL)
    assert_allclose(model.coefficients()["estimate"], weights, rtol=1e-3)
    assert_allclose(model.covariance(), robust, rtol=2e-3)
    assert_allclose(model.covariance(robust=False), np.linalg.inv(information), rtol=2e-3)
    assert model.explain()["logit"]["covariance"] == model.covariance().to_numpy().tolist()


def test_a_fixed_coefficient_is_kept_and_the_others_adapt(tmp_path):
    weights, log_likelihood, _, robust = multinomial_logit(CHOICES, {"toll": 1.5})
    fitted("minutes,lights", toll=1.5).save(tmp_path / "fixed.procab")
    model = procab.load(tmp_path / "fixed.procab")
    table = model.coefficients()
    assert_allclose(table["estimate"], weights[[0, 2, 1]], rtol=1e-3)
    assert table.iloc[2][["estimate", "fixed"]].tolist() == [1.5, True]
    assert table["std_error"].isna().tolist() == [False, False, True]
    assert_allclose(model.covariance(), np.pad(robust, (0, 1)), rtol=2e-3)
    assert model.explain()["logit"]["aic"] == pytest.approx(4 - 2 * log_likelihood)


def test_fixing_every_coefficient_evaluates_the_likelihood():
    given = dict(zip(NAMES, (0.4, 1.0, 0.0), strict=True))
    logit = fitted(ALL, **given).explain()["logit"]
    assert logit["log_likelihood"] == pytest.approx(multinomial_logit(CHOICES, given)[1])
    assert (logit["parameters"], logit["converged"]) == (0, True)
    assert fitted(ALL, **given).compare(fitted(ALL))["degrees_of_freedom"] == 3


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"fixed": {"u-turn": 2}, "offsets": True}, procab.ArgumentError, "offsets=False"),
        ({"fixed": {"turns": 2}}, procab.ArgumentError, "names several features"),
        ({"fixed": {"km": np.nan}}, procab.ArgumentError, "not allowed"),
        ({"fixed": {"km": 1, "length": 2}}, procab.ArgumentError, "two values"),
        ({"fixed": {"km": -1}, "features": "km"}, procab.FitError, "positive one deters"),
    ],
)
def test_what_cannot_be_fixed_is_refused(sample, arguments, error, message):
    with pytest.raises(error, match=message):
        procab.fit(sample / "test.csv", sample / "map.osm.pbf", **({"offsets": False} | arguments))


def test_a_ratios_interval_ends_where_the_t_test_rejects():
    weights, _, _, robust = multinomial_logit(CHOICES)
    row = fitted(ALL).ratios("60 * minutes / toll").iloc[0]
    assert row.estimate == pytest.approx(60 * weights[0] / weights[1], rel=1e-3)
    relative = np.array([1 / weights[0], -1 / weights[1], 0])
    assert row.std_error / row.estimate == pytest.approx(
        np.sqrt(relative @ robust @ relative), rel=2e-3
    )
    for limit, sign in ((row.low, 1), (row.high, -1)):
        contrast = np.array([60, -limit, 0])
        t = contrast @ weights / np.sqrt(contrast @ robust @ contrast)
        assert t == pytest.approx(sign * stats.t.ppf(0.975, 19), rel=2e-3)


def test_a_denominator_that_may_be_zero_gives_no_interval():
    model = fit(ALL, draw_choices(100, weights=np.array([0.5, 0.8, 0])))
    assert model.coefficients()["p"][2] > 0.05
    (row,) = model.explain(ratios="minutes/lights")["logit"]["ratios"]
    assert (row["low"], row["high"]) == (None, None)
    assert "no bounds" in row["remark"]


def test_a_label_may_hold_a_slash(sample):
    files = sample / "test.csv", sample / "map.osm.pbf"
    model = procab.fit(*files, features="speed,turns", offsets=False)
    slow, fast = "km at under 40 km/h", "km at 40 to 55 km/h"
    estimate = model.ratios(f"{slow}/{fast}")["estimate"][0]
    assert estimate == pytest.approx(model.weights[slow] / model.weights[fast])


def test_the_likelihood_ratio_and_its_correction_for_clusters():
    _, full, information, robust = multinomial_logit(CHOICES)
    statistic = 2 * (full - multinomial_logit(CHOICES, {"lights": 0})[1])
    design_effect = robust[2, 2] / np.linalg.inv(information)[2, 2]
    test = fitted(ALL).compare(fitted("minutes,toll"))
    assert test == fitted("minutes,toll").compare(fitted(ALL))
    assert (test["degrees_of_freedom"], test["restricted"]["parameters"]) == (1, 2)
    assert test["statistic"] == pytest.approx(statistic, rel=1e-4)
    assert test["p"] == pytest.approx(stats.chi2.sf(statistic, 1), rel=0.01)
    assert test["design_effect"] == pytest.approx(design_effect, rel=2e-3)
    assert test["robust_p"] == pytest.approx(stats.f.sf(statistic / design_effect, 1, 19), rel=0.01)


def test_nesting_goes_by_the_values_and_not_by_names_or_order():
    links = parallel_links().eval("total = minutes + 2 * toll")
    test = fit("total,lights", CHOICES[::-1], links).compare(fitted(ALL))
    _, _, information, robust = multinomial_logit(CHOICES)
    contrast = np.array([2, -1, 0])
    variances = [contrast @ matrix @ contrast for matrix in (robust, np.linalg.inv(information))]
    assert test["degrees_of_freedom"] == 1
    assert test["design_effect"] == pytest.approx(variances[0] / variances[1], rel=2e-3)


def test_a_link_size_is_tested_only_against_the_same_link_size():
    with_size = fit("minutes,toll,link-size")
    test = with_size.compare(fitted("minutes,toll"))
    variances = [with_size.covariance(robust=robust).iloc[2, 2] for robust in (True, False)]
    assert test["degrees_of_freedom"] == 1
    assert test["design_effect"] == pytest.approx(variances[0] / variances[1], rel=1e-4)
    with pytest.raises(procab.ArgumentError, match="link sizes differ"):
        with_size.compare(fit("minutes,link-size"))


def test_models_that_cannot_be_compared_are_refused(model, tmp_path):
    other_road = CHOICES.copy()
    other_road.loc[0, "road"] = (other_road.loc[0, "road"] + 1) % 3
    fitted("minutes").save(tmp_path / "shared.procab")
    (tmp_path / "shared.procab.private").unlink()
    with pytest.warns(procab.AssumptionWarning):
        shared = procab.load(tmp_path / "shared.procab")
    for other, message in [
        (fitted("lights"), "not nested: one estimates 'link lights'"),
        (fit("minutes", links=parallel_links(ATTRIBUTES**2)), "not nested"),
        (fitted("minutes", lights=0.2), "fix different"),
        (fitted("toll,minutes"), "nothing to test"),
        (fit("minutes", other_road), "different trips"),
        (fit("minutes", links=parallel_links([*ATTRIBUTES, ATTRIBUTES[0]])), "different roads"),
        (shared, "private file"),
        (model, "has offsets"),
    ]:
        with pytest.raises(procab.ArgumentError, match=message):
            fitted("minutes,toll").compare(other)


def test_the_commands_write_the_tables_and_replace_them(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parallel_links().to_csv("links.csv", index=False)
    as_paths(CHOICES).to_csv("paths.csv", index=False)
    fit_command = "fit", "paths.csv", "--map", "links.csv", "--no-offsets", "--features", ALL
    run(*fit_command, "--fix", "lights=0", "-o", "small.procab")
    fitted(ALL).save("full.procab")
    for _ in range(2):
        run("explain", "full.procab", "--table", "covariance", "-o", "table.csv")
        run("compare", "small.procab", "full.procab", "-o", "test.json")
    assert_allclose(pd.read_csv("table.csv", index_col=0), fitted(ALL).covariance())
    assert json.loads((tmp_path / "test.json").read_text())["degrees_of_freedom"] == 1
    assert "(fixed)" in run("compare", "small.procab", "full.procab", "--format", "table").stdout
    ratios = run("explain", "full.procab", "--table", "ratios", "--ratio", "minutes/toll").stdout
    assert_allclose(pd.read_csv(io.StringIO(ratios))["low"], fitted(ALL).ratios("minutes/toll").low)
    assert "'link toll'" in run("explain", "full.procab", "--ratio", "minutes/fee", status=1).stderr
    run(*fit_command, "--fix", "lights=0,5", "-o", "small.procab", status=2)


def test_a_ratio_may_have_its_factor_last(logit):
    first, last = logit.ratios(["60*left/time", "left/time * 60"])["estimate"]
    assert first == last == pytest.approx(60 * logit.ratios("left/time")["estimate"].item())
