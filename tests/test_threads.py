"""How many threads a call takes, and how finely it shares its work."""

import sys
import threading
from contextlib import nullcontext

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info, threadpool_limits
from twins import outputs, small, trees_of

import fastpet
from fastpet import _threads
from fastpet._data.learning import learn_table
from fastpet._engine import booster_class
from fastpet._model import multinomial
from fastpet._tasks.objectives import SquaredError
from fastpet._threads import ALLOWED, ONE_BLAS_THREAD, Helpers, local_threads, map_in_threads
from fastpet._training import parallel
from fastpet._training.boosting.together import Trial, grow_together


@pytest.fixture
def sixteen_cpus(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda **_: 16)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(16, "openmp"):
        yield


@pytest.mark.usefixtures("sixteen_cpus")
def test_a_default_takes_only_the_threads_that_it_is_allowed(monkeypatch):
    assert local_threads(ALLOWED) == 16
    with threadpool_limits(3):
        assert local_threads(ALLOWED) == 3
        assert local_threads(8) == 8
    in_workers = joblib.Parallel(2, prefer="threads")([joblib.delayed(local_threads)(ALLOWED)] * 2)
    assert in_workers == [1, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert local_threads(ALLOWED) == 2


def test_a_default_in_joblibs_processes_takes_their_share():
    counts = joblib.Parallel(2)([joblib.delayed(local_threads)(ALLOWED)] * 2)
    assert max(counts) <= max(joblib.cpu_count() // 2, 1)


@pytest.mark.parametrize(
    "cls",
    [
        fastpet.RandomForestClassifier,
        fastpet.HistGradientBoostingClassifier,
        fastpet.HistGradientBoostingRegressor,
        fastpet.AutoForestClassifier,
    ],
)
def test_sixteen_threads_give_the_bits_of_one(cls):
    X, y = make_classification(40_000, 6, random_state=0)
    one, many = (outputs(small(cls, n_jobs=x).fit(X, y), X) for x in (1, 16))
    np.testing.assert_array_equal(one, many)


def test_no_thread_outlives_a_call_that_fails():
    def work(item, cancel):
        if threading.current_thread() is threading.main_thread():
            raise KeyError
        cancel.wait(5)
        threading.Event().wait(0.05)

    before = threading.active_count()
    with pytest.raises(KeyError):
        map_in_threads(work, range(8), 4)
    assert threading.active_count() == before


def test_every_helper_starts_once_with_its_own_number():
    numbers = []
    helpers = Helpers(numbers.append, 15, lambda: True)
    helpers.start()
    helpers.join()
    assert sorted(numbers) == list(range(1, 16))


def test_of_several_failures_the_first_items_is_raised():
    has_failed = threading.Event()

    def work(item, cancel):
        if item == 0:
            has_failed.wait(5)
        has_failed.set()
        raise KeyError(item)

    with pytest.raises(KeyError, match="0"):
        map_in_threads(work, range(4), 4)


def test_blas_gets_its_threads_back_when_the_last_of_overlapping_calls_ends():
    def counts():
        return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = counts()
        with ONE_BLAS_THREAD:
            with ONE_BLAS_THREAD:
                pass
            assert counts() <= {1}
        assert counts() == before


def awkward_rows():
    """With gaps, a category, uneven weights and three classes."""
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(9000, 5)), random.integers(7, size=9000)]
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 5] % 2 + random.normal(size=9000), [0, 1])
    return np.where(random.random(X.shape) < 0.05, np.nan, X), y, random.exponential(size=9000)


@pytest.mark.usefixtures("kernel_path")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"max_leaf_nodes": 100, "categorical_features": [5]},
        {"max_leaf_nodes": None, "min_samples_leaf": 2},
        {"max_leaf_nodes": 40, "subsample": 0.5, "max_features": 0.5},
        {"max_leaf_nodes": 40, "interaction_cst": "pairwise"},
        {"max_leaf_nodes": 40, "is_sparse": True},
        {"max_leaf_nodes": 40, "histogram_bytes": 0},
    ],
    ids=lambda x: list(x)[1],
)
def test_leaves_that_are_split_out_of_turn_leave_no_trace(options, n_classes, monkeypatch):
    (X, y, weights), options = awkward_rows(), dict(options)
    if options.pop("is_sparse", False):
        X = sp.csr_array(np.c_[X, np.where(np.abs(X) > 2, X, 0)])
    if "histogram_bytes" in options:
        module = sys.modules[booster_class().__module__]
        monkeypatch.setattr(module, "HISTOGRAM_BYTES", options.pop("histogram_bytes"))

    def bits(n_jobs):
        model = fastpet.HistGradientBoostingClassifier(
            max_iter=6, early_stopping=False, n_jobs=n_jobs, random_state=0, **options
        )
        trees = trees_of(model.fit(X, y % n_classes, weights))
        return [
            (x.splits.nodes.tobytes(), x.tallies.amounts.tobytes(), x.covers().tobytes())
            for x in trees
        ]

    assert bits(1) == bits(2) == bits(7)


@pytest.mark.parametrize("has_groups", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"estimate": "calibrated"},
        {"estimate": "vote"},
        {"estimation_set": "out_of_bag"},
        {"monotonic_cst": [1, 0, 0, 0, 0, 0]},
    ],
    ids=str,
)
def test_out_of_bag_sums_do_not_depend_on_threads_waves_or_blocks(options, has_groups, monkeypatch):
    X, y, weights = awkward_rows()
    groups = np.random.default_rng(1).integers(5000, size=len(y)) if has_groups else None

    def held_out(n_jobs):
        forest = fastpet.RandomForestClassifier(
            30, oob_score=True, n_jobs=n_jobs, random_state=0, **options
        )
        return forest.fit(X, y > 0, weights, groups=groups).oob_decision_function_

    expected = held_out(1)
    monkeypatch.setattr("fastpet._training.growth.WAVE_CELLS", 0)
    monkeypatch.setattr("fastpet._training.growth.WAVE_TREES", 2)
    monkeypatch.setattr("fastpet._training.out_of_bag.BLOCK_CELLS", 0)
    np.testing.assert_array_equal(held_out(4), expected)


@pytest.mark.parametrize(
    ("cls", "options", "steps"),
    [
        (
            fastpet.RandomForestClassifier,
            {"n_estimators": 16, "max_depth": 2, "estimate": "calibrated"},
            ["rank_table", "_with_rows", "_in_threads", "_catch_up", "Multinomial.at", "in_blocks"],
        ),
        (
            fastpet.HistGradientBoostingClassifier,
            {"max_iter": 3},
            ["_survey", "toarray", "_bin_dense", "bins_of", "BinnedTable.of", "in_blocks"],
        ),
    ],
    ids=["forest", "booster"],
)
def test_each_step_on_a_long_table_has_a_task_for_sixteen_threads(cls, options, steps, monkeypatch):
    X, y = make_classification(100_000, 28, random_state=0)
    frame, stream, tasks = pd.DataFrame(X).astype({0: "float32"}), _threads.stream_in_threads, []

    def spy(function, items, n_threads):
        tasks.append((function.__qualname__, len(items), n_threads))
        return stream(function, items, n_threads)

    for module in (_threads, parallel, multinomial):
        monkeypatch.setattr(module, "stream_in_threads", spy)
    cls(n_jobs=16, **options).fit(frame, y).predict(frame)
    for step in steps:
        assert max(size for name, size, n_threads in tasks if step in name and n_threads > 1) >= 16


def test_a_users_loss_is_called_in_the_callers_thread_alone():
    threads = set()

    class Squared(fastpet.Loss):
        def slopes(self, y, raw):
            threads.add(threading.current_thread())
            return raw - y, np.ones(len(y))

        def value(self, y, raw):
            return (raw - y) ** 2

    X, y = make_classification(2500, 10, random_state=0)
    fastpet.HistGradientBoostingRegressor(Squared(), n_jobs=4).fit(X, y)
    assert threads == {threading.current_thread()}


def test_a_booster_of_stumps_ends_with_the_call_that_started_it(data):
    has_started, rounds = threading.Event(), []

    def work(item, cancel):
        if threading.current_thread() is threading.main_thread():
            has_started.wait(30)
            raise KeyError

        def note(number, scores):
            rounds.append(number)
            has_started.set()
            cancel.wait(30)

        options = {"max_depth": 1, "max_iter": 50, "early_stopping": False}
        fastpet.HistGradientBoostingRegressor(**options).fit(*data, callbacks=[note])

    with pytest.raises(KeyError):
        map_in_threads(work, range(2), 2)
    assert rounds == [1]


@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_failure_in_a_round_that_was_grown_ahead_counts_only_when_it_is_reached(n_threads):
    class Failing:
        """A booster that lasts two rounds."""

        objective, scores, helped = SquaredError(), np.zeros((1, 1)), nullcontext

        def __init__(self):
            self.rounds = []

        def grow_round(self):
            self.rounds.append([0, 0][len(self.rounds)])

        def total_loss(self, rows, weights):
            return 0.0

    trials = [Trial(Failing(), np.array([0]), np.ones(1)) for _ in range(3)]
    looks = grow_together(trials, range(1, 9), n_threads)
    assert [next(looks).n_rounds, next(looks).n_rounds] == [1, 2]
    with pytest.raises(IndexError):
        next(looks)


def test_threads_find_a_gap_or_an_infinity_in_the_last_row(monkeypatch):
    monkeypatch.setattr("fastpet._data.schema.MIN_THREAD_CELLS", 100)
    X = np.ones((40_000, 2))
    assert not learn_table(X, None, n_jobs=3).rows.has_missing
    X[-1, 1] = np.nan
    assert learn_table(X, None, n_jobs=3).rows.has_missing
    X[-1, 0] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        learn_table(X, None, n_jobs=3)
