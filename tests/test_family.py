"""The ensembles of Gatnar and Rozmus (2006), by their equations."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from twins import candidate_splits, decrease, fit_small, reaches, same_trees, small, trees_of

import fastpet
from fastpet._model.bags import resample
from fastpet._recipes import reweighting

SATIMAGE_LIMITS = {
    "DecisionTreeClassifier": 16.5,
    "BaggedTreesClassifier": 11.2,
    "WaggedTreesClassifier": 10.8,
    "RandomSubspaceClassifier": 9.5,
    "RandomSplitClassifier": 12,
    "RandomForestClassifier": 9.7,
    "ObliqueForestClassifier": 10,
    "AdaBoostM1Classifier": 9.5,
    "ArcX4Classifier": 9.5,
    "WindowingClassifier": 18,
}


def root_weight(tree):
    return tree.covers()[0]


@pytest.mark.parametrize(("name", "limit"), SATIMAGE_LIMITS.items())
def test_satimage_error(uci, name, limit):
    train, test = uci("satimage-train.csv"), uci("satimage-test.csv")
    y_train, y_test = train.pop("class"), test.pop("class")
    model = getattr(fastpet, name)(random_state=0).fit(train, y_train)
    assert 100 * (1 - model.score(test, y_test)) <= limit


def test_bagging_is_a_majority_vote_of_trees_on_bootstraps(data):
    X, y = data
    bagged = fit_small(fastpet.BaggedTreesClassifier, X, y, max_depth=2, exact=True)
    members = [
        fastpet.DecisionTreeClassifier(max_depth=2).fit(X[bag], y[bag]).predict_proba(X, "vote")
        for bag in bagged.estimators_samples_
    ]
    np.testing.assert_allclose(bagged.predict_proba(X), np.mean(members, axis=0))  # eq. 10


@pytest.mark.parametrize(
    ("distribution", "zeros", "spread"), [("gaussian", 0.3085, 1.066), ("exponential", 0, 1)]
)
def test_wagging_weights(distribution, zeros, spread):
    X, y = np.arange(20_000)[:, np.newaxis], np.arange(20_000) // 10_000
    wagged = fit_small(fastpet.WaggedTreesClassifier, X, y, distribution=distribution)
    draws = wagged._fitted.record.origin.bagging.draws(trees_of(wagged)[0].seed)
    assert np.mean(draws == 0) == pytest.approx(zeros, abs=0.01)
    assert draws.std() / draws.mean() == pytest.approx(spread, abs=0.03)
    assert root_weight(trees_of(wagged)[0]) == pytest.approx(20_000)


def test_each_subspace_tree_has_all_rows_and_half_of_the_features(data):
    model = fit_small(fastpet.RandomSubspaceClassifier, *data)
    used = {tuple(np.flatnonzero(tree.feature_importances_)) for tree in model}
    assert len(used) > 4
    assert {len(features) for features in used} == {4}
    assert {root_weight(tree) for tree in trees_of(model)} == {300}


def test_a_random_split_is_drawn_evenly_from_the_best(data):
    X, y, ones = data[0][:60], data[1][:60], np.ones(60)
    model = fastpet.RandomSplitClassifier(600, n_best=5, max_depth=1, random_state=0).fit(X, y)
    lefts = [left for column in X.T for left in candidate_splits(column, 0, y, "gini")[::2]]
    best = np.sort([decrease(left, y, ones, "gini") for left in lefts])[-5:]
    taken = np.sort([decrease(leaves == 1, y, ones, "gini") for leaves in model.apply(X).T])
    np.testing.assert_allclose(taken[60::120], best)
    assert taken[0] == pytest.approx(best[0])


def test_oblique_splits_are_the_best_cuts_of_standardised_sums(data):
    X, y = data[0] * 10.0 ** np.arange(8), data[1]
    forest = fit_small(
        fastpet.ObliqueForestClassifier, X, y, bootstrap=False, max_depth=1, exact=True
    )
    for tree in trees_of(forest):
        (terms,) = tree.splits.terms
        columns = X[:, terms["feature"]]
        assert len(set(terms["feature"])) == 3
        np.testing.assert_allclose(terms["centre"], columns.mean(axis=0))
        assert (np.abs(terms["coefficient"] * columns.std(axis=0)) <= 1).all()
        here = y, np.ones(300), "gini"
        cuts = candidate_splits(columns @ terms["coefficient"], 0, here[0], "gini")
        taken = decrease(reaches(tree, [0] * 8, X)[:, 1], *here)
        assert taken == pytest.approx(max(decrease(left, *here) for left in cuts))


def test_adaboost_follows_equations_12_to_15(data):
    X, y = data[0], data[1] % 2
    boosted = fastpet.AdaBoostM1Classifier(6, max_depth=1, random_state=0).fit(X, y)
    weights, votes = np.ones(300), np.zeros((300, 2))
    for index in range(6):
        stump = fastpet.DecisionTreeClassifier(max_depth=1, min_samples_leaf=3).fit(X, y, weights)
        wrong = stump.predict(X) != y
        error = weights[wrong].sum() / weights.sum()
        alpha = np.log((1 - error) / error)
        assert boosted.estimator_errors_[index] == pytest.approx(error)
        assert boosted.estimator_weights_[index] == pytest.approx(alpha)
        assert root_weight(trees_of(boosted)[index]) == pytest.approx(300)
        weights = weights * np.exp(alpha * wrong)
        votes[np.arange(300), stump.predict(X)] += alpha
    np.testing.assert_allclose(boosted.predict_proba(X), votes / votes.sum(axis=1, keepdims=True))


def test_boosting_a_perfect_or_useless_first_tree(data):
    perfect = fit_small(fastpet.AdaBoostM1Classifier, *data, min_samples_leaf=1)
    assert len(perfect) == 1
    assert np.isfinite(perfect.estimator_weights_).all()
    assert perfect.score(*data) == 1
    with pytest.warns(UserWarning, match="under one half"):
        useless = fit_small(fastpet.AdaBoostM1Classifier, np.zeros((6, 1)), np.arange(6) % 3)
    np.testing.assert_allclose(useless.predict_proba([[0]]), 1 / 3)


@pytest.mark.parametrize("mode", ["weighting", "sampling"])
def test_a_thousand_rounds_keep_weights_finite(data, mode):
    boosted = fastpet.AdaBoostM1Classifier(1000, mode=mode, max_depth=3, random_state=0)
    assert len(boosted.fit(data[0], data[1] > 0)) > 900
    assert np.isfinite(boosted.estimator_weights_).all()
    np.testing.assert_allclose(boosted.predict_proba(data[0], "laplace").sum(axis=1), 1)


def test_arcing_draws_by_one_plus_misses_to_the_fourth(data, monkeypatch):
    asked = []

    def spy(seed, shares, n_draws):
        asked.append(shares.copy())
        return resample(seed, shares, n_draws)

    monkeypatch.setattr(reweighting, "resample", spy)
    arced = fit_small(fastpet.ArcX4Classifier, *data)
    misses = np.cumsum(
        [np.zeros(300)] + [tree.predict(data[0]) != data[1] for tree in arced], axis=0
    )
    np.testing.assert_array_equal(asked, 1 + misses[:-1] ** 4)  # eq. 16


def test_resampling_follows_its_shares():
    counts = resample(0, np.array([0.0, 1, 3, 0]), 40_000)
    np.testing.assert_allclose(counts / 40_000, [0, 0.25, 0.75, 0], rtol=0.03)


def test_the_window_grows_until_the_rest_is_right(data):
    X, y = data
    model = fit_small(fastpet.WindowingClassifier, X, y, initial_size=30)
    assert model.window_sizes_[0] == 30 < model.window_sizes_[-1] == len(model.window_) < 300
    assert model.score(X, y) == 1
    assert root_weight(trees_of(model)[0]) == len(model.window_)


def test_adaptive_bagging_fits_out_of_bag_residuals_and_beats_bagging():
    errors = []
    for seed in range(4):
        X, y = make_friedman1(2200, noise=1.0, random_state=seed)
        adaptive = fastpet.AdaptiveBaggingRegressor(random_state=seed).fit(X[:200], y[:200])
        bagged = fastpet.RandomForestRegressor(oob_score=True, random_state=seed).fit(
            X[:200], y[:200]
        )
        errors.append([np.mean((m.predict(X[200:]) - y[200:]) ** 2) for m in (adaptive, bagged)])

        stages = adaptive.stage_errors_
        assert stages[0] == pytest.approx(
            np.mean((y[:200] - bagged.oob_prediction_) ** 2)
        )  # eq. 11
        assert len(adaptive) == 100 * adaptive.n_stages_ == 100 * (stages.argmin() + 1)
        passed = stages > 1.1 * np.minimum.accumulate(stages)
        assert passed.tolist() == [False] * (len(stages) - 1) + [True]
    assert np.divide(*np.mean(errors, axis=0)) < 0.75


def test_extra_trees_draw_thresholds_evenly():
    X = np.array([[0.0], [1], [10]])
    forest = fastpet.ExtraTreesClassifier(2000, max_depth=1, random_state=0).fit(X, [0, 1, 1])
    thresholds = [tree.splits.nodes["threshold"][0] for tree in trees_of(forest)]
    np.testing.assert_allclose(np.quantile(thresholds, [0.1, 0.5, 0.9]), [1, 5, 9], atol=0.4)
    assert not same_trees(
        forest,
        small(fastpet.ExtraTreesClassifier, n_estimators=2000, bootstrap=True).fit(X, [0, 1, 1]),
    )


@pytest.mark.parametrize("name", ["BaggedTrees", "WaggedTrees", "ObliqueForest", "ArcX4"])
@pytest.mark.filterwarnings("ignore:Every tree drew")
def test_members_that_leave_rows_out_score_them(name, data):
    model = fit_small(getattr(fastpet, f"{name}Classifier"), *data, n_estimators=60, oob_score=True)
    assert 0.5 < model.oob_score_ < model.score(*data) - 0.05
