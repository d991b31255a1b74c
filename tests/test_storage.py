import contextlib
import copy
import hashlib
import io
import json
import os
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from twins import ESTIMATORS, fit_small, outputs

import fastpet
from fastpet import RandomForestClassifier, StackingClassifier
from fastpet.inspection import shap_values, tree_text
from fastpet.storage._container import PREAMBLE, read_file, write_file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastpet"


def reloaded(model, path):
    fastpet.save(model, path)
    return fastpet.load(path)


def attributes(model):
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    return {name: repr(getattr(model, name)) for name in names if hasattr(model, name)}


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_estimator_comes_back_whole(cls, mixed, path):
    model = fit_small(cls, *mixed)
    for twin in (reloaded(model, path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert repr(twin) == repr(model)
        assert attributes(twin) == attributes(model)
        np.testing.assert_array_equal(outputs(twin, mixed[0]), outputs(model, mixed[0]))


def test_calibration_out_of_bag_results_and_warm_start_survive(data, path):
    options = {"estimate": "calibrated", "oob_score": True, "warm_start": True, "random_state": 0}
    forest = RandomForestClassifier(40, **options).fit(*data, groups=np.arange(300) // 2)
    twin = reloaded(forest, path)
    np.testing.assert_array_equal(twin.oob_decision_function_, forest.oob_decision_function_)
    np.testing.assert_array_equal(reloaded(twin[3], path).apply(data[0]), forest[3].apply(data[0]))
    for model in (forest, twin):
        model.set_params(n_estimators=50).fit(*data, groups=np.arange(300) // 2)
    np.testing.assert_array_equal(twin.predict_proba(data[0]), forest.predict_proba(data[0]))


def test_unusual_parameters_and_labels_survive(data, path):
    X, y = data
    options = {
        "class_weight": {np.int64(0): np.float32(2)},
        "categorical_features": np.zeros(8, bool),
    }
    forest = fit_small(
        RandomForestClassifier, X, y, random_state=np.random.RandomState(1), **options
    )
    twin = reloaded(forest, path)
    assert twin.class_weight == {0: 2}
    assert twin.random_state.rand() == forest.random_state.rand()
    stack = fit_small(
        StackingClassifier, X, y, cv=KFold(3), final_estimator=fastpet.DecisionTreeClassifier()
    )
    assert repr(reloaded(stack, path)) == repr(stack)
    for labels in (
        y > 0,
        y.astype("u1"),
        y.astype("S1"),
        y.astype("M8[D]"),
        np.array(["$type", "é\n", ""], object)[y],
    ):
        twin = reloaded(fit_small(RandomForestClassifier, X, labels), path)
        assert twin.classes_.tolist() == np.unique(labels).tolist()
        assert twin.classes_.dtype == labels.dtype


def test_a_memory_mapped_pickle_predicts(data, path):
    forest = fit_small(RandomForestClassifier, *data)
    joblib.dump(forest, path)
    mapped = joblib.load(path, mmap_mode="r")
    np.testing.assert_array_equal(mapped.predict_proba(data[0]), forest.predict_proba(data[0]))


def test_save_names_what_it_cannot_hold_and_keeps_the_old_file(data, path):
    X, y = data[0], data[1] > 0
    path.write_bytes(b"old")
    refused = {
        "GaussianNB": StackingClassifier([("bayes", GaussianNB())]),
        "oob_score": RandomForestClassifier(oob_score=f1_score),
    }
    for name, model in refused.items():
        with pytest.raises(TypeError, match=name):
            fastpet.save(model.fit(X, y), path)
    with pytest.raises(NotFittedError):
        fastpet.save(RandomForestClassifier(), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_a_killed_save_leaves_the_old_file(path):
    path.write_bytes(b"old")
    script = (
        "import os, sys, fastpet; os.fsync = lambda file: os._exit(9);"
        "fastpet.save(fastpet.DecisionTreeClassifier().fit([[0], [1]], [0, 1]), sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert path.read_bytes() == b"old"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_keeps_permissions_and_links(data, path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    assert len(reloaded(fit_small(RandomForestClassifier, *data), link)) == 8
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600


def test_truncated_altered_foreign_and_newer_files_are_refused(data, path):
    forest = fit_small(RandomForestClassifier, *data, n_estimators=1, max_depth=2)
    fastpet.save(forest, path)
    good = path.read_bytes()
    bad = [good + b"\n", pickle.dumps(forest), *(good[:size] for size in range(0, len(good), 29))]
    bad += [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(0, len(good), 5)]
    for content in bad:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"Cannot load .*model\.fastpet"):
            fastpet.load(path)
    path.write_bytes(good[:8] + b"\x63" + good[9:])
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        fastpet.load(path)
    with pytest.raises(ValueError, match="version 99"):
        RandomForestClassifier().__setstate__({**forest.__getstate__(), "format_version": 99})


def test_a_deeply_nested_header_is_refused(path):
    header = b"[" * 100_000
    body = PREAMBLE.pack(b"\x89FASTPET", 1, len(header), 0) + header
    path.write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(ValueError, match="Cannot load"):
        fastpet.load(path)


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places_in(node[key])


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    2**31,
    2**70,
    1e308,
    0.5,
    "",
    "<f8",
    "|u1",
    "|O",
    "<i8",
    [],
    [2**40],
    {},
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    [
        "RandomForestClassifier",
        "ObliqueForestClassifier",
        "RandomForestRegressor",
        "StackingClassifier",
    ],
)
def test_resealed_alterations_are_refused_or_safe_to_use(name, mixed, path):
    X, y = mixed[0][:40].fillna({"age": 1}), mixed[1][:40]
    options = {} if name == "StackingClassifier" else {"n_estimators": 2, "oob_score": True}
    fastpet.save(fit_small(getattr(fastpet, name), X, y, **options), path)
    header, original, _ = read_file(io.BytesIO(path.read_bytes()))
    random, n_loaded = np.random.default_rng(0), 0
    n_trials = 10 * int(os.environ.get("FASTPET_EXAMPLES", 40))
    for trial in range(n_trials):
        altered, arrays = json.loads(json.dumps(header)), bytearray(original)
        if trial % 2:
            places = list(places_in(altered))
            node, key = places[random.integers(len(places))]
            node[key] = ODD_VALUES[random.integers(len(ODD_VALUES))]
        else:
            arrays[random.integers(len(arrays))] = random.choice([0, 1, 2, 127, 128, 255])
        write_file(path, altered, [bytes(arrays)])
        try:
            model = fastpet.load(path)
        except ValueError:
            continue
        n_loaded += 1
        with contextlib.suppress(ValueError):  # its columns may no longer be the table's
            assert len(outputs(model, X)) == 40
            if name != "StackingClassifier":
                tree_text(model)
                shap_values(model, X[:2])
    assert 0 < n_loaded < 0.8 * n_trials


def test_open_files_hold_one_model_after_another(data, tmp_path):
    models = [fit_small(fastpet.RandomForestClassifier, *data, random_state=x) for x in (1, 2)]
    with (tmp_path / "both").open("wb") as file:
        file.write(b"own")
        for model in models:
            fastpet.save(model, file)
    with (tmp_path / "both").open("rb") as file:
        file.read(3)
        for model in models:
            np.testing.assert_array_equal(
                outputs(fastpet.load(file), data[0]), outputs(model, data[0])
            )
    with (
        (tmp_path / "both").open(encoding="utf-8") as file,
        pytest.raises(TypeError, match="binary"),
    ):
        fastpet.load(file)
