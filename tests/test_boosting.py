"""The booster, against a slow twin, its losses' definitions and scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from sklearn import ensemble
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance
from test_export import run_onnx, run_treelite
from twins import candidate_splits, fit_small, outputs, trees_of

from fastpet import HistGradientBoostingClassifier as Classifier
from fastpet import HistGradientBoostingRegressor as Regressor
from fastpet._training.boosting.bins import bin_ordered_levels
from fastpet.inspection import summary

both = pytest.mark.parametrize("cls", [Classifier, Regressor])


def slow_steps(X, gradients, curvatures, n_leaves, least_rows, l2, cap):
    """Each row's step, from trying every split of every leaf."""

    def step(rows):
        return np.clip(-gradients[rows].sum() / (curvatures[rows].sum() + l2), -cap, cap)

    def score(rows):
        return -step(rows) * (
            2 * gradients[rows].sum() + (curvatures[rows].sum() + l2) * step(rows)
        )

    leaves = [np.arange(len(X))]
    while len(leaves) < n_leaves:
        splits = [
            (score(rows[left]) + score(rows[~left]) - score(rows), place, left)
            for place, rows in enumerate(leaves)
            for column in X[rows].T
            for left in candidate_splits(column, 0, rows, "")
            if least_rows <= left.sum() <= len(rows) - least_rows
        ]
        gain, place, left = max(splits, key=lambda x: x[0], default=(0, 0, 0))
        if gain <= 1e-9:
            break
        rows = leaves.pop(place)
        leaves += [rows[left], rows[~left]]
    steps = np.empty(len(X))
    for rows in leaves:
        steps[rows] = step(rows)
    return steps


@given(
    seed=st.integers(0, 2**31),
    n_leaves=st.integers(2, 7),
    least_rows=st.sampled_from([1, 9]),
    l2=st.sampled_from([0.0, 3.0]),
    loss=st.sampled_from(["squared_error", "poisson"]),
)
def test_rounds_match_the_slow_twin(seed, n_leaves, least_rows, l2, loss):
    random = np.random.default_rng(seed)
    X = np.c_[random.normal(size=220).round(1), random.integers([2, 2, 6], size=(220, 3))]
    y, weights = random.gamma(2, np.exp(X[:, 0] * X[:, 1] / 2)), random.uniform(0.5, 2, 220)
    X[:, ::3][random.random((220, 2)) < 0.1] = np.nan
    rules = {"max_leaf_nodes": n_leaves, "min_samples_leaf": least_rows, "l2_regularization": l2}
    model = Regressor(loss, max_iter=2, learning_rate=0.5, **rules).fit(X, y, weights)
    expected = np.full(220, np.average(y, weights=weights))
    for stage in model.staged_predict(X):
        curvatures = weights * (expected if loss == "poisson" else 1)
        limits = n_leaves, least_rows, l2, 2 if loss == "poisson" else np.inf
        steps = slow_steps(X, weights * (expected - y), curvatures, *limits) / 2
        expected = expected * np.exp(steps) if loss == "poisson" else expected + steps
        np.testing.assert_allclose(stage, expected, rtol=1e-6)


@pytest.mark.parametrize("n_levels", [6, 40, 600])
def test_one_split_parts_a_categorys_levels_by_their_means(n_levels):
    random = np.random.default_rng(0)
    levels, is_high = random.integers(n_levels, size=20_000), np.arange(n_levels) % 3 == 1
    X, y = pd.DataFrame({"level": levels}, dtype="category"), is_high[levels] * 1.0
    model = Regressor(max_iter=1, learning_rate=1, max_leaf_nodes=2, early_stopping=False)
    np.testing.assert_allclose(model.fit(X, y).predict(X), y, atol=0.01)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_match_scikit_learns_where_every_value_has_a_bin(data, n_classes):
    X, y = data[0].round(1), data[1] % n_classes
    options = {"max_iter": 10, "max_depth": 2, "l2_regularization": 0}
    ours = Classifier(**options).fit(X, y)
    theirs = ensemble.HistGradientBoostingClassifier(**options).fit(X, y)
    for method in ("predict_proba", "decision_function"):
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)
        stages = list(getattr(ours, "staged_" + method)(X))
        np.testing.assert_allclose(stages[-1], getattr(ours, method)(X))
    assert len(stages) == ours.n_iter_ == 10


def huber(y, predictions):
    sizes = np.abs(y - predictions)
    return np.where(sizes < 0.5, sizes**2 / 2, (sizes - 0.25) / 2).mean()


@pytest.mark.parametrize(
    ("parameters", "loss"),
    [
        ({"loss": "absolute_error"}, mean_pinball_loss),
        ({"loss": "quantile", "quantile": 0.9}, lambda *x: mean_pinball_loss(*x, alpha=0.9)),
        ({"loss": "huber", "delta": 0.5}, huber),
        ({"loss": "gamma"}, lambda *x: mean_tweedie_deviance(*x, power=2)),
        ({"loss": "tweedie", "power": 1.3}, lambda *x: mean_tweedie_deviance(*x, power=1.3)),
    ],
    ids=lambda x: x["loss"] if isinstance(x, dict) else "",
)
def test_each_loss_is_brought_to_its_least(parameters, loss):
    X = np.arange(402).reshape(-1, 1) % 2
    y = np.random.default_rng(0).lognormal(X[:, 0])
    model = Regressor(max_iter=40, learning_rate=0.5, **parameters).fit(X, y)
    for found, own in zip(model.predict(X[:2]), (y[::2], y[1::2]), strict=True):
        best = minimize_scalar(lambda x, own=own: loss(own, np.full(201, x)), bounds=(0.1, 30))
        assert loss(own, np.full(201, found)) < best.fun * (1 + 1e-5)
    np.testing.assert_allclose(run_onnx(model, X), model.predict(X), rtol=1e-9)
    np.testing.assert_allclose(run_treelite(model, X.astype(float)), model.predict(X), rtol=1e-6)


@pytest.mark.parametrize(("loss", "bad"), [("poisson", -1), ("tweedie", -1), ("gamma", 0)])
def test_a_target_out_of_range_is_refused_by_loss_and_row(loss, bad):
    with pytest.raises(ValueError, match=f"'{loss}'.*row 2"):
        Regressor(loss).fit(np.eye(4), [1, 1, bad, 1])


def test_exposure_multiplies_the_rate():
    random, X = np.random.default_rng(0), np.arange(4000).reshape(-1, 1) % 2
    exposure = random.uniform(0, 1 + 9 * X[:, 0])
    y = random.poisson(exposure * (3 - 2 * X[:, 0]))
    model = Regressor("poisson").fit(X, y, exposure=exposure)
    rates = [y[x::2].sum() / exposure[x::2].sum() for x in (0, 1)]
    np.testing.assert_allclose(model.predict(X[:2], exposure=[2, 2]) / 2, rates, rtol=1e-3)
    with pytest.raises(ValueError, match="exposure is for"):
        Regressor().fit(X, y, exposure=exposure)


@both
@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_seed_gives_the_same_bits_on_any_threads(cls, n_classes):
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(30_000, 20)), random.integers(3, size=(30_000, 20))]
    y = np.digitize(X[:, 0] * X[:, 25] + random.normal(size=30_000), [0, 1]) % n_classes
    options = {"max_iter": 4, "max_features": 0.7, "random_state": 0}
    alone, *others = (
        outputs(cls(n_jobs=x, **options).fit(X, y, 1 + X[:, 30]), X) for x in (1, 2, 5)
    )
    np.testing.assert_array_equal(others, [alone, alone])


@both
@pytest.mark.parametrize(
    "change",
    [
        {"learning_rate": 0.5},
        {"max_iter": 3},
        {"max_leaf_nodes": 3},
        {"max_depth": 1},
        {"min_samples_leaf": 60},
        {"l2_regularization": 9.0},
        {"max_features": 0.3},
        {"max_bins": 4},
        {"categorical_features": [0]},
        {"early_stopping": False},
        {"validation_fraction": 0.4},
        {"validation_fraction": None},
        {
            "n_iter_no_change": 1,
            "learning_rate": 0.3,
            "min_samples_leaf": 2,
            "l2_regularization": 0,
        },
        {"tol": 2.0},
        {"scoring": lambda model, X, y: -model.score(X, y)},
        {"random_state": 1},
    ],
    ids=lambda x: next(iter(x)),
)
def test_a_parameter_changes_the_predictions(cls, change, data):
    X, base = data[0].round(1), {"early_stopping": True} | dict(list(change.items())[1:])
    plain, changed = (fit_small(cls, X, data[1], **x) for x in (base, base | change))
    assert not np.array_equal(outputs(plain, X), outputs(changed, X))


def test_class_weights_are_sample_weights_and_sparse_rows_are_dense_ones(data):
    X, y = np.maximum(data[0], 0), data[1]
    by_class = Classifier(max_iter=5, class_weight={0: 3}).fit(sp.csr_array(X), y)
    by_row = Classifier(max_iter=5).fit(X, y, 1 + 2 * (y == 0))
    np.testing.assert_array_equal(by_class.predict_proba(X), by_row.predict_proba(X))


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson"])
def test_monotonic_constraints_hold(regression_data, loss):
    X, y = regression_data
    model = Regressor(loss, min_samples_leaf=3, monotonic_cst={2: 1, 5: -1}).fit(X, y)
    for column, sign in [(2, 1), (5, -1)]:
        grid = X[:30].repeat(50, axis=0)
        grid[:, column] = np.tile(np.linspace(0, 1, 50), 30)
        steps = sign * np.diff(model.predict(grid).reshape(30, 50))
        assert steps.min() >= -1e-12 < 1e-3 < steps.max()


@pytest.mark.parametrize(
    ("constraint", "is_allowed"),
    [
        ("no_interactions", lambda path: len(path) == 1),
        ("pairwise", lambda path: len(path) <= 2),
        ([[0, 3], [3, 4]], lambda path: path <= {0, 3} or path <= {3, 4} or not path & {0, 3, 4}),
    ],
    ids=["alone", "pairs", "sets"],
)
def test_interaction_constraints_hold(regression_data, constraint, is_allowed):
    def paths(**parameters):
        model = Regressor(max_iter=10, min_samples_leaf=3, **parameters).fit(*regression_data)
        for tree in trees_of(model):
            found = {0: set()}
            for node in np.flatnonzero(~tree.splits.is_leaf):
                left, columns = tree.splits.left_children[node], {tree.splits.features[node]}
                found[left] = found[left + 1] = found[node] | columns
                yield found[left]

    assert all(map(is_allowed, paths(interaction_cst=constraint)))
    assert not all(map(is_allowed, paths()))


@both
def test_warm_start_equals_one_longer_fit(cls, data):
    options = {"max_features": 0.5, "random_state": 0}
    stepped = cls(max_iter=5, warm_start=True, **options).fit(*data)
    stepped.set_params(max_iter=12).fit(*data)
    whole = cls(max_iter=12, **options).fit(*data)
    np.testing.assert_allclose(outputs(stepped, data[0]), outputs(whole, data[0]), atol=1e-6)


def test_early_stopping_holds_out_copies_and_groups_together_or_takes_given_rows():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 5)).repeat(4, axis=0), random.normal(size=600).repeat(4)
    blurred, model = (
        X + random.normal(size=X.shape) / 1e4,
        Regressor(early_stopping=True, random_state=0),
    )
    assert model.fit(blurred, y).n_iter_ == 100
    assert model.fit(X, y).n_iter_ < 30
    assert model.fit(blurred, y, groups=np.arange(2400) // 4).n_iter_ < 30
    model.fit(X, y, X_val=X[:100], y_val=-y[:100])
    assert (model.n_iter_, len(model.validation_score_)) == (1, 11)
    errors = model.predict(X[:100]) + y[:100]
    assert model.validation_score_[1] == pytest.approx(-np.mean(errors**2) / 2)


def test_later_rows_get_only_the_rounds_that_serve_them(capsys):
    random, days = np.random.default_rng(0), np.arange(200).repeat(40)
    X = pd.DataFrame({"day": days.astype("M8[D]").astype("M8[s]"), "x": random.normal(size=8000)})
    y, is_past = random.normal(size=200)[days] + random.normal(size=8000) / 5, days < 150
    timed, blind = (
        Regressor(early_stopping=True, time_column=x, verbose=1, random_state=0).fit(
            X[is_past], y[is_past]
        )
        for x in ("auto", None)
    )
    assert "round" in capsys.readouterr().err
    assert "forward in time" in repr(summary(timed))
    np.testing.assert_allclose(timed.predict(X[is_past]), blind.predict(X[is_past]), atol=1e-9)
    assert timed.score(X[~is_past], y[~is_past]) > blind.score(X[~is_past], y[~is_past])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_huge_learning_rate_leaves_the_probabilities_finite(data, n_classes):
    model = Classifier(learning_rate=100, max_iter=20).fit(data[0], data[1] % n_classes)
    np.testing.assert_allclose(model.predict_proba(data[0]).sum(axis=1), 1)


@pytest.mark.parametrize("group_size", [10, 100])
def test_a_group_larger_than_a_rare_level_gives_its_rows_the_least_count(group_size):
    random = np.random.default_rng(0)
    levels = random.integers(400, size=3000)
    X, y = pd.DataFrame({"level": pd.Categorical(levels)}), levels % 3 + random.normal(size=3000)
    examples = Regressor()._trainer().read(X, y, None, np.arange(3000) // group_size)
    features = bin_ordered_levels(examples, np.array([0]), np.ones(3000), 0, 1)
    others = np.bincount(levels)[levels] - group_size
    if group_size == 100:  # every row has the least, so the count is no feature
        assert len(features) == 1
    else:
        assert not features[0].bins[others <= 0].any()
        assert features[0].bins[others > 2].all()
