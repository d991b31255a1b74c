"""How many threads a call takes, and how finely it shares its work."""

import threading

import joblib
import numpy as np
import pytest
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits
from twins import outputs, small

import fastpet
from fastpet._threads import ALLOWED, local_threads, map_in_threads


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
