import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_predict
from twins import small

import fastpet
from fastpet import RandomForestClassifier
from fastpet._recipes.any_classifier import LabelledTable
from fastpet.evaluation import (
    brier_score,
    compare_estimates,
    oob_curve,
    total_auc,
    tune_max_features,
    win_loss,
)


def test_metrics_are_the_papers():
    random = np.random.default_rng(0)
    y, probabilities = random.choice(3, 200, p=[0.6, 0.3, 0.1]), random.dirichlet([1, 1, 1], 200)
    expected = roc_auc_score(y, probabilities, multi_class="ovr", average="weighted")
    assert total_auc(y, probabilities) == pytest.approx(expected)
    assert brier_score(y > 0, probabilities[:, 0]) == pytest.approx(
        2 * brier_score_loss(y > 0, probabilities[:, 0])
    )
    assert brier_score(["b"], [[0.5, 0.3, 0.2]], ["c", "b", "a"]) == pytest.approx(0.78)
    assert brier_score([0, 1], [0, 0], sample_weight=[3, 1]) == 0.5
    assert total_auc(["a", "c"], [[0.6, 0.3, 0.1], [0.2, 0.1, 0.7]], list("abc")) == 1


@pytest.mark.parametrize(
    ("y", "probabilities", "message"),
    [
        ([0, 1], np.full((2, 3), 1 / 3), "classes="),
        ([0, 1], [0.5, np.nan], "NaN"),
        ([0, 1], [0, 3], r"\[0, 1\]"),
        ([1, 1], [[1], [1]], "two classes"),
    ],
)
def test_metrics_refuse_what_they_cannot_score(y, probabilities, message):
    with pytest.raises(ValueError, match=message):
        total_auc(y, probabilities)


def test_comparison_pools_one_fit_a_fold(mixed, monkeypatch):
    (X, y), forest, fits = mixed, small(RandomForestClassifier), []
    X = X.assign(visits=X.visits + np.arange(400) / 1e3)  # no copies, which would go together
    laplace = small(RandomForestClassifier, estimate="laplace")
    expected = cross_val_predict(laplace, X, y, cv=KFold(4), method="predict_proba")
    plain_fit = RandomForestClassifier.fit
    monkeypatch.setattr(
        RandomForestClassifier, "fit", lambda *args: fits.append(1) or plain_fit(*args)
    )
    result = compare_estimates(forest, X, y, cv=KFold(4))
    assert len(fits) == 4
    assert not hasattr(forest, "classes_")

    np.testing.assert_array_equal(result.probabilities["laplace"], expected)
    table = pd.DataFrame(result.scores)
    assert table.index.tolist() == [
        "vote",
        "frequency",
        "laplace",
        "m=1",
        "m=2",
        "m=n_classes",
        "calibrated",
    ]
    accuracy = np.mean(result.classes[expected.argmax(axis=1)] == y)
    scores = [accuracy, total_auc(y, expected), brier_score(y, expected), log_loss(y, expected)]
    np.testing.assert_allclose(table.loc["laplace"], scores)
    assert str(result).splitlines()[3].split() == ["laplace", *(f"{score:.4f}" for score in scores)]


def test_a_class_missing_from_a_training_fold_gets_zero(data):
    y = np.r_[-1, data[1][1:]]
    result = compare_estimates(
        small(RandomForestClassifier), data[0], y, estimates=["laplace", ("m", 5)]
    )
    assert list(result.probabilities) == ["laplace", "m=5"]
    assert result.probabilities["laplace"][0, 0] == 0
    assert np.isfinite(pd.DataFrame(result.scores)).all(axis=None)


def test_comparison_takes_any_splitter_groups_and_weights(data):
    forest, groups = small(fastpet.ExtraTreesClassifier), np.arange(300) // 10
    assert compare_estimates(forest, *data, TimeSeriesSplit(2)).rows.tolist() == list(
        range(100, 300)
    )
    plain, weighted = (
        compare_estimates(forest, *data, GroupKFold(3), groups=groups, sample_weight=weights)
        for weights in (None, groups + 1)
    )
    assert "calibrated" not in plain.probabilities
    assert plain.scores != weighted.scores
    assert (
        compare_estimates(forest, *data, 2).scores
        != compare_estimates(forest, *data, 2, random_state=1).scores
    )
    with pytest.raises(ValueError, match="'estimate'"):
        compare_estimates(forest, *data, estimates=["best"])


def test_a_splitter_sees_the_users_own_table_and_groups(mixed):
    class Forward(KFold):
        def split(self, X, y, groups):
            yield np.flatnonzero((groups < 2022) & X.member), np.flatnonzero(y == "top")

    years = 2020 + np.arange(400) % 4
    with pytest.raises(ValueError, match="two classes"):  # so only that class was tested
        compare_estimates(small(RandomForestClassifier), *mixed, Forward(), ["vote"], groups=years)


def test_folds_are_stratified_and_keep_groups_whole(data):
    y, groups = np.repeat([0, 1, 2], [250, 40, 10]), np.arange(300) // 2
    for train, test in LabelledTable(data[0], y, None, groups).splits(5, 0):
        assert np.bincount(y[test]).tolist() == [50, 8, 2]
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize(
    ("won", "lost", "p_value"), [(21, 5, 2.49e-3), (17, 6, 3.47e-2), (18, 9, 0.122), (0, 0, 1)]
)
def test_sign_tests_give_the_papers_p_values(won, lost, p_value):
    scores = {"a": [1] * won + [-1] * lost + [0] * 8, "b": np.zeros(won + lost + 8)}
    table = win_loss(scores)
    assert (table.wins["a"]["b"], table.wins["b"]["a"]) == (won, lost)
    assert table.p_values["a"]["b"] == pytest.approx(p_value, rel=3e-3)
    assert win_loss(pd.DataFrame(scores), greater_is_better=False).wins["a"]["b"] == lost
    assert f"{won}/{lost}" in str(table)


def test_win_loss_gives_the_papers_accuracy_table(uci):
    scores, printed = (
        uci(f"bostrom2007-{name}.csv").query("metric == 'accuracy'") for name in ("scores", "wins")
    )
    wins = win_loss(scores.drop(columns=["dataset", "metric"])).wins
    assert [
        wins[a][b] for a, b in zip(printed.row, printed.column, strict=True)
    ] == printed.row_wins.tolist()


def test_win_loss_refuses_gaps():
    with pytest.raises(ValueError, match="'b'"):
        win_loss({"a": [1, 2], "b": [1, np.nan]})


@pytest.mark.filterwarnings("ignore:Every tree drew")
@pytest.mark.parametrize("estimate", ["frequency", "vote", "laplace"])
def test_the_curve_is_the_error_of_smaller_forests(mixed, estimate):
    def forest(size):
        return RandomForestClassifier(size, estimate=estimate, oob_score=True, random_state=0)

    curve = oob_curve(forest(12).fit(*mixed), *mixed)
    for size in (1, 5, 12):
        assert curve.errors[size - 1] == pytest.approx(1 - forest(size).fit(*mixed).oob_score_)
    np.testing.assert_array_equal(oob_curve(forest(12), *mixed).errors, curve.errors)
    with pytest.raises(ValueError, match="training rows"):
        oob_curve(forest(3).fit(*mixed), mixed[0][::-1], mixed[1][::-1])


def test_curves_in_regression_are_of_squared_error(regression_data):
    forest = fastpet.RandomForestRegressor(40, oob_score=True, random_state=0).fit(*regression_data)
    error = np.mean((forest.oob_prediction_ - regression_data[1]) ** 2)
    assert oob_curve(forest, *regression_data).errors[-1] == pytest.approx(error)


def test_tuning_doubles_while_the_error_falls():
    X = np.random.default_rng(0).normal(size=(300, 36))
    curve = tune_max_features(fastpet.RandomForestRegressor(40, random_state=0), X, X[:, 0])
    assert curve.values.tolist() == [3, 6, 12, 24, 36]
    assert curve.best == 36
    assert str(curve).splitlines()[-1].startswith("36")
    with pytest.raises(ValueError, match="bootstrap"):
        tune_max_features(fastpet.ExtraTreesRegressor(), X, X[:, 0])
