import sys

import numpy as np
import pandas as pd
import pytest
from twins import fit_small, small

from fastpet import DecisionTreeRegressor, RandomForestClassifier, SurvivalForest
from fastpet.evaluation import oob_curve
from fastpet.inspection import oob_permutation_importance, partial_dependence
from fastpet.plots import (
    plot_error_curve,
    plot_importances,
    plot_partial_dependence,
    plot_reliability,
    plot_survival,
    plot_tree,
)

Figure = pytest.importorskip("matplotlib.figure").Figure
ODD_NAME = r"_cost in $ \frac or $"


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_true_probabilities_lie_on_the_diagonal(ax, n_classes):
    random = np.random.default_rng(0)
    truth = random.dirichlet(np.ones(n_classes), 20_000)
    y = (random.random((20_000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    plot_reliability(y, {"true": truth, ODD_NAME: (truth + 1 / n_classes) / 2}, n_bins=5, ax=ax)
    _, true, timid = (line.get_xydata() for line in ax.lines)
    assert len(true) == 5
    np.testing.assert_allclose(true[:, 0], true[:, 1], atol=0.025)
    assert timid[-1, 1] > timid[-1, 0] + 0.1
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["true", ODD_NAME]
    ax.figure.draw_without_rendering()


def test_uniform_bins_show_a_rare_class(ax):
    claimed = np.r_[np.linspace(0, 0.05, 98), 0.55, 0.95]
    plot_reliability(claimed > 0.5, claimed, strategy="uniform", ax=ax)
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[0.025, 0], [0.55, 1], [0.95, 1]])


def test_error_curves_are_drawn_as_they_are(data):
    curve = oob_curve(small(RandomForestClassifier), *data)
    (line,) = plot_error_curve(curve).lines
    np.testing.assert_array_equal(line.get_xydata().T, [curve.values, curve.errors])


def test_importances_are_ranked_with_names_as_text(ax, mixed):
    X, y = mixed[0].rename(columns={"age": ODD_NAME}), mixed[1]
    found = oob_permutation_importance(fit_small(RandomForestClassifier, X, y), X, y)
    plot_importances(found, top=2, ax=ax).figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["plan", ODD_NAME]
    assert ax.patches[-1].get_width() == found.importances_mean[0]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"fastpet\[plot\]"):
        plot_reliability([0, 1], [0.2, 0.7])


def test_the_reliability_plot_names_a_rare_class_and_fits_its_axes_to_it(ax):
    random = np.random.default_rng(0)
    claimed = random.random(5000) / 10
    plot_reliability(np.where(random.random(5000) < claimed, ODD_NAME, "Usual"), claimed, ax=ax)
    assert repr(ODD_NAME) in ax.get_xlabel()
    assert 0.09 < ax.get_xlim()[1] < 0.2
    assert {text.get_text() for text in ax.texts} == {"500"}
    ax.figure.draw_without_rendering()


@pytest.mark.parametrize("feature", ["age", ODD_NAME, "day", ("day", ODD_NAME)], ids=str)
def test_partial_dependence_draws_the_average(ax, mixed, feature):
    X = mixed[0].rename(columns={"plan": ODD_NAME}).assign(day=np.arange(400).astype("M8[D]"))
    found = partial_dependence(fit_small(RandomForestClassifier, X, mixed[1]), X, feature)
    plot_partial_dependence(found, target="mid", ax=ax).figure.draw_without_rendering()
    drawn = ax.collections[0].get_array().T if ax.collections else ax.lines[-1].get_ydata()
    expected = found.average[..., 1]
    if ODD_NAME in feature:  # levels go in the order of their effects
        expected = expected[..., np.argsort(np.atleast_2d(expected).mean(axis=0))]
    np.testing.assert_allclose(drawn, expected)
    assert len(ax.lines) > 20 or ax.collections
    if not ax.collections:
        assert len(plot_partial_dependence(found, target="mid", individual=False).lines) == 1


def test_a_tree_shows_levels_dates_and_where_missing_values_go(ax):
    days, kinds = np.arange(80).astype("M8[D]"), np.array([ODD_NAME, "b", None, "b"] * 20)
    X, y = pd.DataFrame({"day": days, "kind": kinds}), (np.arange(80) >= 40) * 2 + (kinds == "b")
    plot_tree(DecisionTreeRegressor().fit(X, y), ax=ax).figure.draw_without_rendering()
    text = " ".join(" ".join(box.get_text() for box in ax.texts).split())
    assert len(ax.texts) == 7
    assert all(part in text for part in ["1970-02-09", "missing", "kind"])
    assert len(plot_tree(DecisionTreeRegressor().fit(X, y), max_depth=1).texts) == 3


def test_survival_curves_are_drawn_as_they_are(ax, data):
    y = pd.DataFrame({"time": np.exp(data[0][:, 0]), "event": data[1] > 0})
    forest = small(SurvivalForest).fit(data[0], y)
    plot_survival(forest, data[0][:2], names=["a", ODD_NAME], ax=ax).figure.draw_without_rendering()
    times, curve = ax.lines[1].get_xydata().T
    np.testing.assert_array_equal(curve, forest.predict_survival(data[0][1:2], times)[0])
