"""The estimators inside scikit-learn's checks and tools."""

import numpy as np
import pytest
import sklearn
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from twins import CLASSES, fit_small, small

import fastpet
from fastpet import RandomForestClassifier
from fastpet._data.sources import take_rows

# Why a row of weight 2 is not, for these, the same as two rows of weight 1.
DRAWS = "random draws are made by row"
EXCUSES = {
    "RandomForestClassifier": DRAWS,
    "RandomForestRegressor": DRAWS,
    "QuantileForestRegressor": DRAWS,
    "BaggedTreesClassifier": DRAWS,
    "WaggedTreesClassifier": DRAWS,
    "ObliqueForestClassifier": DRAWS,
    "ArcX4Classifier": DRAWS,
    "AdaptiveBaggingRegressor": DRAWS,
    "WindowingClassifier": DRAWS,
    "StackingClassifier": DRAWS,
    "SurvivalForest": DRAWS,
    "AutoForestClassifier": DRAWS,
    "AutoForestRegressor": DRAWS,
    "IsolationForest": DRAWS,
    "RandomTreesEmbedding": DRAWS,
    "CausalForest": DRAWS,
    "HistGradientBoostingRanker": "A repeated row is one more rival in its query.",
    "HistGradientBoostingClassifier": "its minimum leaf counts distinct rows",
    "HistGradientBoostingRegressor": "its minimum leaf counts distinct rows",
    "AdaBoostM1Classifier": "its minimum leaf counts distinct rows",
}


class SurvivalOnNumbers(fastpet.SurvivalForest):
    """The checks pass numbers as y, which stand here for the times of events."""

    def _as_times(self, y):
        if y is None or np.asarray(y).dtype.kind == "c":
            return y
        times = np.abs(np.asarray(y, float).ravel())
        return np.rec.fromarrays([np.ones(len(times), bool), times], names="event,time")

    def fit(self, X, y, sample_weight=None, groups=None):
        return super().fit(X, self._as_times(y), sample_weight, groups)

    def score(self, X, y, sample_weight=None):
        return super().score(X, self._as_times(y), sample_weight)


class CausalOnAnyRows(fastpet.CausalForest):
    """The checks pass no treatment, and some pass just a few rows. Each row here has both arms, in
    several clusters."""

    def fit(self, X, y, sample_weight=None):
        n_rows = self._trainer().read(X, y, sample_weight, None).table.rows.size
        rows = np.arange(n_rows).repeat(2 * (20 // n_rows + 1))
        weights = (
            None if sample_weight is None else np.resize(np.asarray(sample_weight), n_rows)[rows]
        )
        treatment, noise = np.arange(len(rows)) % 2, np.arange(len(rows)) / 1e6
        y = np.asarray(y, float).ravel()[rows] * treatment + noise
        return super().fit(take_rows(X, rows), y, weights, treatment=treatment, propensity=0.5)


class RankerOfOneQuery(fastpet.HistGradientBoostingRanker):
    """The checks pass no queries, and any numbers as grades."""

    def _graded(self, X, y, sample_weight):
        grades = self._trainer().read(X, y, sample_weight, None).target.y[0]
        return X, np.clip(grades, 0, 5), sample_weight, np.zeros(len(grades))

    def fit(self, X, y, sample_weight=None):
        return super().fit(*self._graded(X, y, sample_weight))

    def score(self, X, y, sample_weight=None):
        self.predict(X)
        return super().score(*self._graded(X, y, sample_weight))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cls", CLASSES)
def test_check_estimator(cls):
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    excused = dict.fromkeys(checks, EXCUSES[cls.__name__]) if cls.__name__ in EXCUSES else {}
    if cls is fastpet.HistGradientBoostingClassifier:
        excused["check_classifier_multioutput"] = "classes_ is a list, as a forest's is."
    estimator = cls() if cls is fastpet.StackingClassifier else small(cls)
    if cls is fastpet.SurvivalForest:
        estimator = SurvivalOnNumbers(8, random_state=0)
    if cls is fastpet.CausalForest:
        estimator = CausalOnAnyRows(8, random_state=0)
    if cls is fastpet.HistGradientBoostingRanker:
        estimator = RankerOfOneQuery(max_iter=30, random_state=0)
    results = check_estimator(estimator, expected_failed_checks=excused, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees", "HistGradientBoosting"])
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_parameters_and_defaults_are_scikit_learns(kind, task):
    ours, theirs = (getattr(module, kind + task)().get_params() for module in (fastpet, ensemble))
    theirs.pop("categorical_features", None)  # from 1.10 on, with another default
    theirs.pop("l2_regularization", None)  # whose default is the loss's own
    assert theirs.items() <= ours.items()


@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees"])
def test_accuracy_matches_scikit_learns(kind, data, regression_data):
    for task, table in (("Classifier", data), ("Regressor", regression_data)):
        ours, theirs = (
            cross_val_score(getattr(module, kind + task)(60, random_state=0), *table, cv=3).mean()
            for module in (fastpet, ensemble)
        )
        assert ours > theirs - 0.03


def test_a_search_chooses_the_estimate_inside_a_pipeline(data):
    pipeline = make_pipeline(StandardScaler(), small(RandomForestClassifier))
    grid = {"randomforestclassifier__estimate": ["vote", "laplace", "calibrated"]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3).fit(*data)
    assert search.best_params_ != {"randomforestclassifier__estimate": "vote"}
    assert len(set(search.cv_results_["mean_test_score"])) == 3


def test_a_search_passes_groups_to_the_forest(data):
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(small(RandomForestClassifier), {"max_depth": [2]}, cv=GroupKFold(3))
        search.fit(*data, groups=np.arange(300) // 3)
    draws = np.bincount(search.best_estimator_.estimators_samples_[0], minlength=300)
    assert not np.ptp(draws.reshape(100, 3), axis=1).any()


def test_calibration_selection_and_importance_tools_take_frames(mixed):
    X, y = mixed
    assert CalibratedClassifierCV(small(RandomForestClassifier), cv=3).fit(X, y).score(X, y) > 0.7
    selector = SelectFromModel(small(RandomForestClassifier), max_features=1).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["age"]
    found = permutation_importance(fit_small(RandomForestClassifier, X, y), X, y, random_state=0)
    assert found.importances_mean.argmax() == 0


def test_partial_dependence(mixed):
    pytest.importorskip("matplotlib")
    X = mixed[0].fillna({"age": 40, "plan": "none"})
    forest = fit_small(RandomForestClassifier, X, mixed[1])
    top = partial_dependence(forest, X, ["age"], grid_resolution=5)["average"][2]
    assert top[-1] > top[0] + 0.3
    display = PartialDependenceDisplay.from_estimator(
        forest, X, ["age", "plan"], categorical_features=["plan"], target="top", grid_resolution=8
    )
    assert display.axes_.shape == (1, 2)
