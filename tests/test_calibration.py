import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from twins import fit_small

import fastpet
from fastpet import RandomForestClassifier
from fastpet._model import multinomial


def calibrated(**parameters):
    return RandomForestClassifier(**{"estimate": "calibrated", "random_state": 0, **parameters})


def plain_inputs(forest, X_counted, y_counted, X):
    """The documented inputs of the calibration, from `apply`."""
    meets = forest.apply(X)[:, np.newaxis] == forest.apply(X_counted)
    counts = np.einsum("ijt,jk->itk", meets, np.eye(3)[y_counted])
    p = (counts / counts.sum(axis=2, keepdims=True)).mean(axis=1)
    q = counts.sum(axis=1) / counts.sum(axis=(1, 2))[:, np.newaxis]
    return np.stack([np.log(p + 0.01), np.log((q + 0.01) / (p + 0.01)), p, q - p], axis=2)


@pytest.mark.parametrize("block_cells", [25, multinomial.BLOCK_CELLS])
@pytest.mark.parametrize("separation", [1, 5])
def test_calibrate_minimises_the_documented_objective(separation, block_cells, monkeypatch):
    monkeypatch.setattr(multinomial, "BLOCK_CELLS", block_cells)
    X, y = make_classification(
        300, 8, n_informative=5, n_classes=3, class_sep=separation, random_state=0
    )
    forest = fit_small(RandomForestClassifier, X[:150], y[:150])
    weights = np.random.default_rng(0).choice([0, 1, 2.5], 150)
    inputs = plain_inputs(forest, X[:150], y[:150], X[150:])

    def scores(point):
        return inputs @ point[:4] + point[4:]

    def objective(point):
        loss = -weights @ log_softmax(scores(point), axis=1)[np.arange(150), y[150:]]
        a, c, d, e, *b = point
        return loss + (a - 1) ** 2 / 2 + c**2 + (d**2 + e**2) / 4 + 2 * np.dot(b, b)

    assert forest.calibrate(X[150:], y[150:], weights).estimate == "calibrated"
    expected = softmax(scores(minimize(objective, np.zeros(7)).x), axis=1)
    np.testing.assert_allclose(forest.predict_proba(X[150:]), expected, atol=2e-3)


def test_threads_learn_the_same_calibration():
    X, y = make_classification(15_000, 10, n_informative=8, n_classes=20, random_state=0)
    alone, shared = (calibrated(max_depth=4, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    np.testing.assert_array_equal(shared.predict_proba(X), alone.predict_proba(X))


def test_one_fit_improves_log_loss_and_keeps_the_other_estimates():
    X, y = make_classification(4000, 20, n_informative=10, n_classes=4, random_state=0)
    forest = calibrated(oob_score=True).fit(X[:2000], y[:2000])
    plain = RandomForestClassifier(random_state=0).fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    np.testing.assert_array_equal(forest.predict_proba(X[2000:], "frequency"), plain)
    loss = log_loss(y[2000:], forest.predict_proba(X[2000:]))
    assert loss < 0.85 * log_loss(y[2000:], plain)
    assert log_loss(y[:2000], forest.oob_decision_function_) == pytest.approx(loss, rel=0.25)


def test_balanced_class_weights_leave_the_mean_at_the_true_rate():
    X, y = make_classification(12_000, weights=[0.95], class_sep=0.7, random_state=0)
    forest = calibrated(class_weight="balanced", min_samples_leaf=10).fit(X[:6000], y[:6000])
    assert forest.predict_proba(X[6000:], "frequency")[:, 1].mean() > 2 * y.mean()
    assert forest.predict_proba(X[6000:])[:, 1].mean() == pytest.approx(y.mean(), abs=0.008)


def test_weights_that_sum_to_one_calibrate_as_rows_do(data):
    plain, shares = (calibrated().fit(*data, np.full(300, x)) for x in (1, 1 / 256))
    np.testing.assert_allclose(shares.predict_proba(data[0]), plain.predict_proba(data[0]))


def test_groups_keep_calibration_honest_on_repeated_subjects():
    X, y = make_classification(2600, flip_y=0.2, random_state=0)
    groups = np.arange(600).repeat(3)
    copies = X[groups] + np.random.default_rng(0).normal(0, 0.01, (1800, 20))
    naive, grouped = (
        log_loss(y[600:], calibrated().fit(copies, y[groups], groups=given).predict_proba(X[600:]))
        for given in (None, groups)
    )
    assert grouped < 0.9 * naive


@pytest.mark.parametrize("weight", [1, 1e-9, 1e60])
def test_perfect_separation_and_a_lone_row_give_finite_probabilities(weight):
    X, y = np.r_[np.zeros(50), np.ones(50), 2][:, np.newaxis], np.r_[np.zeros(50), np.ones(50), 2]
    probabilities = calibrated(n_estimators=2).fit(X, y, np.full(101, weight)).predict_proba(X)
    assert (probabilities > 0).all()
    assert probabilities[:100].argmax(axis=1).tolist() == y[:100].tolist()
    assert calibrated().fit(X, np.zeros(101)).predict_proba(X[:1]).tolist() == [[1]]


def test_asking_for_what_was_not_learned_says_what_to_do(data):
    with pytest.raises(ValueError, match=r"Call calibrate\(X, y\)"):
        fit_small(RandomForestClassifier, *data).predict_proba(data[0], "calibrated")
    with pytest.raises(ValueError, match=r"after recount\. Call calibrate"):
        calibrated().fit(*data).recount(*data).predict(data[0])
    for cls in (
        fastpet.ExtraTreesClassifier,
        fastpet.AdaBoostM1Classifier,
        fastpet.DecisionTreeClassifier,
    ):
        with pytest.raises(ValueError, match=r"calibrate\(X, y\) on held-out"):
            cls(estimate="calibrated").fit(*data)


@pytest.fixture
def text_problem():
    X, y = make_classification(6000, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x")
    frame["x0"] = np.array(["low", "mid", "high"])[np.digitize(X[:, 0], [-1, 1])]
    return [(frame[part], y[part]) for part in (slice(2000), slice(2000, 4000), slice(4000, None))]


@pytest.mark.parametrize("out_of_bag", [False, True])
def test_crepes_covers_as_promised(text_problem, out_of_bag):
    train, held_out, (X, y) = text_problem
    wrapped = pytest.importorskip("crepes").WrapClassifier(calibrated(oob_score=True))
    wrapped.fit(*train)
    wrapped.calibrate(*(train if out_of_bag else held_out), oob=out_of_bag, seed=0)
    sets = wrapped.predict_set(X, confidence=0.9, labels=False)
    assert sets[np.arange(len(y)), y].mean() == pytest.approx(0.9, abs=0.025)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_mapie_covers_as_promised(text_problem):
    numbers = {"low": 0, "mid": 1, "high": 2}  # MAPIE tries a row of zeros
    train, held_out, (X, y) = (
        (X.assign(x0=X.x0.map(numbers).astype("category")), y) for X, y in text_problem
    )
    wrapper = pytest.importorskip("mapie.classification").SplitConformalClassifier
    _, sets = wrapper(calibrated().fit(*train), 0.9).conformalize(*held_out).predict_set(X)
    assert sets[np.arange(len(y)), y, 0].mean() == pytest.approx(0.9, abs=0.025)
