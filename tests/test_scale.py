"""Large and awkward shapes work in proportionate memory, and past the limits are refused."""

import ctypes
import gc
import mmap
import os
import pickle
import platform
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import fastpet
from fastpet import DecisionTreeClassifier, RandomForestClassifier
from fastpet.inspection import proximity, shap_values, tree_text


def resident_bytes(field):
    status = Path("/proc/self/status").read_text(encoding="ascii")
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


def peak_bytes(function):
    """By the system's count, which also sees the memory that the kernels map for themselves."""
    if platform.libc_ver()[0] != "glibc" or "LD_PRELOAD" in os.environ:
        pytest.skip("measuring the peak needs Linux, and glibc's own allocator")
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would be used unseen
    Path("/proc/self/clear_refs").write_text("5", encoding="ascii")  # resets the peak
    before = resident_bytes("VmRSS")
    function()
    return resident_bytes("VmHWM") - before


def test_the_measure_of_memory_sees_mapped_pages():
    assert 30e6 < peak_bytes(lambda: mmap.mmap(-1, 32 << 20).write(bytes(32 << 20))) < 80e6


def test_prediction_encodes_a_frame_and_makes_its_features_block_by_block():
    random, n_rows = np.random.default_rng(0), 600_000
    frame = pd.DataFrame(random.normal(size=(n_rows, 20)).astype(np.float32)).add_prefix("x")
    frame["kind"] = pd.Categorical(random.integers(5, size=n_rows))
    frame["day"] = pd.Timestamp("2020") + pd.to_timedelta(random.integers(900, size=n_rows), "D")
    y = frame.x0 * frame.x1 + frame.day.dt.day_of_week
    model = fastpet.AutoForestRegressor(time_column=None, random_state=0).fit(frame[:800], y[:800])
    assert model._fitted.model.made
    assert peak_bytes(lambda: model.predict(frame)) < 0.4 * 8 * frame.size


def test_a_tree_as_deep_as_its_rows_fits_pickles_and_explains():
    X, y = np.arange(6000.0)[:, np.newaxis], np.arange(6000) % 2
    tree = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert tree.get_depth() == 5999
    assert tree.score(X, y) == 1
    found = shap_values(tree, X[-20:])
    np.testing.assert_allclose(
        found.values[:, 0] + found.base_values, np.eye(2)[y[-20:]], atol=1e-9
    )
    assert len(tree_text(tree)) < 200 * 12_000


def test_few_distinct_values_make_a_small_tree():
    X = (np.arange(50_000) % 3)[:, np.newaxis]
    assert DecisionTreeClassifier().fit(X, np.arange(50_000) % 2).get_n_leaves() == 3


def test_more_than_65535_features_levels_or_nodes():
    X = np.zeros((4, 70_000), np.float32)
    X[2:, -1] = 1
    assert DecisionTreeClassifier().fit(X, [0, 0, 1, 1]).predict(X).tolist() == [0, 0, 1, 1]
    X = np.arange(140_000)[:, np.newaxis] // 2
    assert (
        DecisionTreeClassifier(categorical_features=[0]).fit(X, X[:, 0] == 69_000).predict(X).sum()
        == 2
    )
    X = np.arange(300_000, dtype=np.float32)[:, np.newaxis]
    np.testing.assert_array_equal(
        fastpet.DecisionTreeRegressor().fit(X, X[:, 0]).predict(X), X[:, 0]
    )


def test_a_huge_sparse_table_needs_memory_for_its_stored_values_only():
    random, size = np.random.default_rng(0), 100_000
    columns = random.integers(size, size=(size, 3))
    columns[:, 0] %= 4
    X = sp.csr_array((np.ones(3 * size), columns.ravel(), np.arange(size + 1) * 3), (size, size))
    y = columns[:, 0] > 1
    forest = RandomForestClassifier(2, max_features=None, max_depth=4, random_state=0)
    assert peak_bytes(lambda: forest.fit(X, y).predict(X)) < 100e6
    assert forest.score(X, y) > 0.99


def test_a_thousand_classes_cost_only_their_non_zero_counts():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(20_000, 4)), random.integers(1000, size=20_000)
    forest = RandomForestClassifier(3, random_state=0).fit(X, y)
    assert len(pickle.dumps(forest)) < 3 * 20_000 * 20
    assert peak_bytes(lambda: forest.predict(X)) < 30e6
    assert peak_bytes(lambda: forest.predict_proba(X)) < 20_000 * 1000 * 8 + 30e6
    assert forest.score(X, y) > 0.8


def test_nearest_neighbours_need_no_square_table():
    X = np.random.default_rng(0).normal(size=(6000, 2))
    stumps = RandomForestClassifier(2, max_depth=1, random_state=0).fit(X, X[:, 0] > 0)
    assert peak_bytes(lambda: proximity(stumps, X, n_neighbors=3)) < 6000**2 * 12 / 4


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.broadcast_to(0.0, (2**30, 1)), [0], "samples; the limit"),
        (sp.csr_array((2, 2**28 + 1)), [0, 1], "features; the limit"),
        (np.zeros((10_001, 1)), np.arange(10_001), "classes; the limit"),
        (np.zeros((2, 1)), [0, 1], "draws; the limit"),
    ],
    ids=["rows", "features", "classes", "draws"],
)
def test_past_a_limit_comes_a_refusal(X, y, message):
    with pytest.raises(ValueError, match=message):
        RandomForestClassifier(max_samples=2**40).fit(X, y)


@pytest.mark.skipif(sys.platform != "linux", reason="relies on untouched zeros costing no memory")
def test_more_than_two_billion_cells():
    try:
        X = np.zeros((2**15 + 1, 2**16), np.float32)
    except MemoryError:
        pytest.skip("needs 9 GB of address space")
    X[-1, -1] = 1
    tree = DecisionTreeClassifier().fit(X[-2:], [0, 1])
    assert np.flatnonzero(tree.predict(X)).tolist() == [2**15]
