import numpy as np
import pytest
from twins import fit_small, outputs, small, target_for

import fastpet
from fastpet import RandomForestClassifier, merge


@pytest.mark.parametrize(
    "cls", [RandomForestClassifier, fastpet.ExtraTreesRegressor, fastpet.ObliqueForestClassifier]
)
def test_a_merged_forest_weighs_every_tree_alike(cls, mixed):
    X, y = mixed
    parts = [fit_small(cls, X[:200], y[:200]), fit_small(cls, X[200:], y[200:], n_estimators=2)]
    merged = merge(parts)
    assert merged.n_estimators == len(merged) == 10
    assert parts[0].n_estimators == len(parts[0]) == 8
    np.testing.assert_allclose(
        outputs(merged, X), 0.8 * outputs(parts[0], X) + 0.2 * outputs(parts[1], X)
    )


def test_merging_drops_out_of_bag_results_and_calibration(data):
    options = {"oob_score": True, "estimate": "calibrated"}
    merged = merge(
        RandomForestClassifier(random_state=seed, **options).fit(*data) for seed in (0, 1)
    )
    with pytest.raises(AttributeError, match="merge"):
        _ = merged.oob_score_
    with pytest.raises(ValueError, match="after merge"):
        merged.predict(data[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, y), "repeat a seed"),
        (lambda X, y: (X[y != "top"], y[y != "top"]), "different classes.*top"),
        (lambda X, y: (X.rename(columns={"age": "years"}), y), "years"),
        (lambda X, y: (X.assign(age=X.plan), y), "'age' held numbers and categories"),
    ],
)
def test_a_mismatch_is_named(mixed, change, message):
    with pytest.raises(ValueError, match=f"(?s){message}"):
        merge([fit_small(RandomForestClassifier, *table) for table in (mixed, change(*mixed))])


def test_only_like_ensembles_of_independent_trees_merge(data):
    with pytest.raises(TypeError, match="independent"):
        merge([fit_small(fastpet.AdaBoostM1Classifier, *data)])
    with pytest.raises(ValueError, match="different types"):
        merge(
            [
                fit_small(cls, *data)
                for cls in (RandomForestClassifier, fastpet.ExtraTreesClassifier)
            ]
        )
    with pytest.raises(ValueError, match="no forests"):
        merge([])


def test_merged_columns_take_the_type_that_holds_both(data):
    parts = [fit_small(RandomForestClassifier, X, data[1]) for X in (data[0].astype(int), data[0])]
    assert merge(parts)._fitted.schema.dtype == "float64"


def test_quantile_forests_merge_across_tables_and_keep_their_intervals():
    random = np.random.default_rng(0)
    X = random.random((4000, 2))
    y = 5 * X[:, 0] + random.normal(size=4000)
    halves = slice(500), slice(500, 1000)
    merged = merge(
        fastpet.QuantileForestRegressor(50, random_state=0).fit(X[x], y[x]) for x in halves
    )
    low, high = merged.predict_interval(X[1000:]).T
    assert 0.87 < np.mean((low <= y[1000:]) & (y[1000:] <= high)) < 0.98
    assert np.isin(merged.predict_quantiles(X, [0.1, 0.9]), y[:1000]).all()


def test_survival_forests_merge_across_tables(data):
    X, y = data[0], target_for(fastpet.SurvivalForest, data[1])
    y["time"][150:] += 3
    parts = [small(fastpet.SurvivalForest).fit(X[x], y[x]) for x in (slice(150), slice(150, None))]
    merged, times = merge(parts), np.unique(y["time"][y["event"]])
    expected = np.mean([part.predict_survival(X, times) for part in parts], axis=0)
    np.testing.assert_allclose(merged.predict_survival(X, times), expected, atol=1e-12)
    hazards = merged.predict_cumulative_hazard(X, times)
    np.testing.assert_allclose(merged.predict(X), hazards.sum(axis=1))
