import sys

import numpy as np
import pytest
from twins import fit_small, small

from fastpet import RandomForestClassifier
from fastpet.evaluation import oob_curve
from fastpet.inspection import oob_permutation_importance
from fastpet.plots import plot_error_curve, plot_importances, plot_reliability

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
