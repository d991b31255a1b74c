"""Interruption, exhaustion, threads and forks."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from twins import CLASSES, ESTIMATORS, fit_small, outputs

from fastpet import RandomForestClassifier
from fastpet._engine.ranks import FIELD, code_columns
from fastpet._threads import Cancel, local_threads

POSIX = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
PRELUDE = """
import os, signal, threading, time
import numpy as np
import fastpet
PATIENCE = 40 if "ASAN_OPTIONS" in os.environ else 4  # seconds, on a busy machine
random = np.random.default_rng(0)
X, y = random.normal(size=(3000, 4)), random.integers(2, size=3000)
forest = fastpet.RandomForestClassifier(n_jobs=2, random_state=0).fit(X, y)
before = forest.predict_proba(X)
"""


def run(script):
    """In a process of its own. Work that is not stopped outlasts the timeout many times over."""
    script = (
        PRELUDE + textwrap.dedent(script) + "\nassert (forest.predict_proba(X) == before).all()"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@POSIX
@pytest.mark.parametrize(
    "work",
    [
        "forest.set_params(n_estimators=1, bootstrap=False).fit(ladder, rungs)",
        "forest.set_params(n_estimators=50, bootstrap=False).fit(ladder, rungs)",
        "deep.predict(np.broadcast_to(ladder[1999], (3_000_000, 1)))",
        "fastpet.inspection.shap_values(deep, ladder)",
        "fastpet.StackingClassifier([('a', forest)], cv=4, n_jobs=2).fit(ladder, rungs)",
        "fastpet.AutoForestClassifier(n_jobs=2).fit(ladder, rungs)",
        "fastpet.AutoForestRegressor(n_jobs=2).fit(ladder, np.sin(ladder[:, 0] / 500))",
        "fastpet.HistGradientBoostingRegressor(max_iter=10**6, early_stopping=False, n_jobs=2)"
        ".fit(ladder, rungs)",
        "fastpet.SurvivalForest(n_jobs=2).fit(ladder, np.rec.fromarrays([rungs > 0, *ladder.T]))",
        "fastpet.HistGradientBoostingRegressor(max_leaf_nodes=None, min_samples_leaf=1, "
        "early_stopping=False).fit(np.tile(noise, 8), ladder[:, 0])",
        "fastpet.HistGradientBoostingClassifier(max_leaf_nodes=None, min_samples_leaf=1, n_jobs=3, "
        "early_stopping=False).fit(np.tile(noise, 8), np.arange(10**6) % 4)",
        "fastpet.SurvivalForest(n_jobs=2).fit(flags, lives).predict_survival(noise[:, :3], [1])",
        "fastpet.QuantileForestRegressor(max_depth=4, max_features=1, n_jobs=2)"
        ".fit(noise[:50_000], lives.f1).predict_quantiles(noise, [0.5])",
    ],
    ids=[
        "one huge tree",
        "threads",
        "prediction",
        "explanation",
        "stack",
        "pool",
        "auto regressor",
        "booster",
        "survival",
        "a booster's huge tree",
        "several huge trees at once",
        "curves",
        "quantiles",
    ],
)
def test_ctrl_c_stops_the_work_and_all_its_threads(work):
    assert (
        run(f"""
        ladder, rungs = np.arange(1e6)[:, np.newaxis], np.arange(10**6) % 2
        noise = random.random((10**6, 4), np.float32)
        flags = noise[:50_000, :3] < 0.5
        lives = np.rec.fromarrays([rungs[:50_000] > 0, random.random(50_000)])
        deep = fastpet.ExtraTreesClassifier(1, n_jobs=2)
        tree = fastpet.DecisionTreeClassifier().fit(ladder[:2000], rungs[:2000])
        deep = deep._with(fastpet._recipes.joining.join_fitted([tree._fitted] * 500, "merge"))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(1.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        sent = time.monotonic() + 1.5
        try:
            while True:  # a fast machine may finish before the signal
                {work}
        except KeyboardInterrupt:
            busy = -1
            while time.process_time() > busy + 0.05:
                busy = time.process_time()
                time.sleep(0.3)
            print("stopped" if time.monotonic() < sent + PATIENCE else "late")
    """)
        == "stopped"
    )


@pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="limits address space"
)
def test_running_out_of_memory_is_a_memory_error():
    assert (
        run("""
        import resource
        big, labels = np.arange(2e7, dtype=np.float32)[:, np.newaxis], np.arange(20_000_000) % 2
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        for spare in (1e8, 9e8, 2e9):
            resource.setrlimit(resource.RLIMIT_AS, (used + int(spare), -1))
            try:
                forest.fit(big, labels)
            except MemoryError:
                continue
            raise AssertionError
        print("refused")
    """)
        == "refused"
    )


@POSIX
def test_a_forked_child_can_fit_and_predict():
    assert (
        run("""
        if (child := os.fork()) == 0:
            os._exit(int((forest.fit(X, y).predict_proba(X) != before).any()))
        print(os.waitpid(child, 0)[1])
    """)
        == "0"
    )


def test_ranking_a_long_column_can_be_stopped():
    (cancel := Cancel()).set()
    X, codes = np.zeros((2**20, 1)), np.zeros(2**21, np.uint8)
    with pytest.raises(InterruptedError):
        code_columns(X, 0, 1, np.zeros(1, np.uint8), np.zeros(1, FIELD), codes, cancel)


def test_many_threads_predict_with_different_estimates(data):
    X, forest = data[0], fit_small(RandomForestClassifier, *data, estimate="calibrated")
    asks = [("vote", None), ("calibrated", None), *(("m", m) for m in range(12))] * 10
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda how: forest.predict_proba(X, *how), asks))
    np.testing.assert_array_equal(together, [forest.predict_proba(X, *how) for how in asks])


@pytest.mark.parametrize("cls", CLASSES)
def test_many_threads_fit_at_once_and_share_a_fresh_model(cls, data):
    """On a free-threaded Python, this is the stress test of the kernels and the caches."""
    X, jobs = data[0].repeat(8, axis=0), {"n_jobs": 2} if "n_jobs" in cls().get_params() else {}
    with ThreadPoolExecutor(6) as pool:
        models = list(pool.map(lambda _: fit_small(cls, *data, **jobs), range(3)))
        answers = list(pool.map(lambda model: outputs(model, X), sorted(models * 6, key=id)))
    np.testing.assert_array_equal(answers, [outputs(fit_small(cls, *data), X)] * 18)


def test_work_goes_on_when_no_thread_can_start(data, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    forest = RandomForestClassifier(500, n_jobs=4, random_state=0)
    expected = forest.fit(*data).predict_proba(data[0])
    monkeypatch.setattr("threading.Thread.start", refuse)
    np.testing.assert_array_equal(forest.fit(*data).predict_proba(data[0]), expected)


def test_joblibs_configuration_sets_the_threads():
    with joblib.parallel_config(n_jobs=3):
        assert (local_threads(None), local_threads(2)) == (3, 2)
    assert local_threads(None) == 1


def test_all_cpus_means_those_that_joblib_allows(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # counted as a container's quota is
    assert local_threads(-1) == 1


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_a_failed_fit_leaves_the_estimator_as_it_was(cls, data, mixed):
    model = fit_small(cls, *data)
    before = outputs(model, data[0])
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(mixed[0], data[1])
    assert model.n_features_in_ == 8
    np.testing.assert_array_equal(outputs(model, data[0]), before)
