"""A file holds what its model needs and nothing more, and is whole or is refused."""

import hashlib
import io
import json
import os
import pickle
import subprocess
import sys
import threading
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from test_export import run_onnx
from twins import CLASSES, fit_small, outputs, target_for

import fastpet
from fastpet.inspection import oob_permutation_importance, partial_dependence, shap_values
from fastpet.storage._container import PREAMBLE

POSIX = pytest.mark.skipif(os.name != "posix", reason="needs pipes and limits on memory")


def saved(model):
    fastpet.save(model, file := io.BytesIO())
    return file.getvalue()


def with_addresses(data, n_different):
    X = pd.DataFrame(data[0]).add_prefix("x")
    people = np.random.default_rng(0).permutation(300) % n_different
    return X.assign(email=[f"person{x}@example.org" for x in people])


@pytest.mark.parametrize("cls", CLASSES)
def test_no_file_holds_an_identifier(cls, data):
    X = with_addresses(data, 300)
    model = fit_small(cls, X, data[1])
    assert b"person" not in saved(model) + pickle.dumps(model)
    if cls is not fastpet.ForestImputer:
        loaded = fastpet.load(io.BytesIO(saved(model)))
        np.testing.assert_array_equal(outputs(loaded, X.assign(email="new")), outputs(model, X))


@pytest.mark.parametrize("n_different", [300, 100])
@pytest.mark.parametrize(
    "cls", [fastpet.RandomForestClassifier, fastpet.AutoForestRegressor, fastpet.CausalForest]
)
def test_a_column_that_no_tree_reads_is_in_no_file_or_export(cls, data, n_different):
    X = with_addresses(data, n_different)
    model = fit_small(cls, X, data[1])
    assert b"person" not in saved(model) + fastpet.export.to_onnx(model).SerializeToString()
    loaded = fastpet.load(io.BytesIO(saved(model)))
    np.testing.assert_allclose(run_onnx(loaded, X), outputs(model, X), atol=1e-9)
    if cls is fastpet.RandomForestClassifier:  # it still knows its training rows
        assert oob_permutation_importance(loaded, X, data[1]).importances_mean[-1] == 0
        assert len(loaded.set_params(warm_start=True, n_estimators=9).fit(X, data[1])) == 9
        with pytest.raises(ValueError, match="training rows"):
            loaded.calibrate(X[::-1], data[1][::-1])


def test_a_causal_forest_keeps_no_number_that_no_tree_reads(data):
    X = pd.DataFrame(data[0]).add_prefix("x").assign(secret=123.456789)
    model = fit_small(fastpet.CausalForest, X, data[1])
    assert np.float64(123.456789).tobytes() not in saved(model)
    with pytest.raises(ValueError, match="No tree reads"):
        model.best_linear_projection(["secret"])


def repeating(number, chunks):
    chunks.append(np.uint32(number).tobytes())
    return {"distinct": {"$type": "array", "dtype": "<u4", "shape": [1]}, "places": None}


def claims(node, data, chunks):
    """Copy a header, in which any array may then claim to be one number that repeats."""
    if isinstance(node, dict) and node.get("$type") == "array":
        size = int(np.prod(node["shape"])) * np.dtype(node["dtype"]).itemsize
        chunks.append(data.read(size))
        yield node, len(chunks) - 1
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from claims(child, data, chunks)


@POSIX
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="limits address space")
@pytest.mark.parametrize("cls", [fastpet.RandomForestRegressor, fastpet.CausalForest])
def test_a_small_file_that_claims_a_huge_model_is_refused_in_little_memory(cls, mixed, tmp_path):
    file = io.BytesIO(saved(fit_small(cls, *mixed, max_depth=2)))
    magic, version, n_header, _ = PREAMBLE.unpack(file.read(PREAMBLE.size))
    header, chunks = json.loads(file.read(n_header)), []
    arrays = list(claims(header, file, chunks))

    def write(name, chunks):
        text, body = json.dumps(header).encode(), b"".join(chunks)
        whole = PREAMBLE.pack(magic, version, len(text), len(body)) + text + body
        (tmp_path / name).write_bytes(whole + hashlib.sha256(whole).digest())

    for node, place in arrays:
        before, own = dict(node), []
        node.clear()
        node.update(repeating(2**29, own))
        write(f"repeats {place}", [*chunks[:place], *own, *chunks[place + 1 :]])
        node.clear()
        node.update(before | {"shape": [2**33, 0]})
        write(f"shape {place}", [*chunks[:place], *chunks[place + 1 :]])
        node.update(before)
    script = """if True:
        import pathlib, resource, sys, fastpet
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, -1))
        for path in pathlib.Path(sys.argv[1]).iterdir():
            try:
                fastpet.load(path)
            except ValueError:
                print("refused")
    """
    found = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert found.returncode == 0, found.stderr
    assert found.stdout.count("refused") > 1.6 * len(arrays)


class Trickle(io.RawIOBase):
    def __init__(self, room):
        self.taken, self.room = b"", room

    def write(self, chunk):
        part = bytes(chunk)[: min(7, self.room - len(self.taken))]
        self.taken += part
        return len(part)


def test_a_file_that_takes_parts_gets_the_whole_or_an_error(data):
    model = fit_small(fastpet.DecisionTreeClassifier, *data)
    fastpet.save(model, file := Trickle(10**9))
    assert file.taken == saved(model)
    with pytest.raises(OSError, match="not whole"):
        fastpet.save(model, Trickle(500))


@POSIX
def test_a_named_pipe_is_written_to_and_not_replaced(data, tmp_path):
    model, pipe, found = fit_small(fastpet.DecisionTreeClassifier, *data), tmp_path / "pipe", []
    os.mkfifo(pipe)
    (reader := threading.Thread(target=lambda: found.append(pipe.read_bytes()))).start()
    fastpet.save(model, pipe)
    reader.join()
    assert pipe.is_fifo()
    assert found == [saved(model)]


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_set_output_is_saved_and_passes_extra_columns_on(mixed, container):
    X = mixed[0]
    imputer = fastpet.ForestImputer(3).set_output(transform=container).fit(X)
    embedding = fastpet.RandomTreesEmbedding(3, sparse_output=False).set_output(transform=container)
    for model in (imputer, embedding.fit(X)):
        found = fastpet.load(io.BytesIO(saved(model))).transform(X)
        assert type(found).__module__.startswith(container)
    assert list(imputer.transform(X.assign(extra=1)).columns) == [*X.columns, "extra"]


def test_scikit_learn_gets_no_model_that_float32_would_spoil():
    seconds = 1.7e9 + np.arange(500.0)[:, np.newaxis]
    model = fastpet.RandomForestClassifier(3).fit(seconds, np.arange(500) // 10 % 2)
    with pytest.raises(ValueError, match="float32"):
        fastpet.export.to_sklearn(model)


def test_a_booster_is_calibrated_on_the_rows_that_it_stopped_by(data):
    X, y = data
    model = fastpet.HistGradientBoostingClassifier().fit(
        X[:150], y[:150], X_val=X[150:], y_val=y[150:]
    )
    before = model.predict_proba(X)
    assert not np.array_equal(model.calibrate(X[150:], y[150:]).predict_proba(X), before)
    with pytest.raises(ValueError, match="training rows"):
        model.calibrate(X[:150], y[:150])


def test_shaps_plots_show_the_cells(mixed):
    shap, _ = pytest.importorskip("shap"), pytest.importorskip("matplotlib.pyplot")
    X = mixed[0].assign(day=pd.date_range("2020", periods=400))
    X["term"] = pd.Categorical(np.arange(400) % 3 * 12 + 12)
    model = fastpet.RandomForestRegressor(5).fit(X, np.arange(400) % 3)
    explanation = shap_values(model, X).to_explanation()
    gap = int(np.flatnonzero(X.plan.isna())[0])
    shap.plots.force(explanation[gap])
    shap.plots.bar(explanation[gap], show=False)
    assert set(explanation[:, "term"].data) == {12, 24, 36}
    assert explanation.display_data[0, -2].startswith("2020-01-01")


def test_an_embedding_takes_weights_and_scikit_learns_sparse_interface(data):
    model = fastpet.RandomTreesEmbedding(3, random_state=0)
    assert sp.isspmatrix(model.fit_transform(data[0], None, np.ones(300)))
    if "sparse_interface" in sklearn.get_config():
        with sklearn.config_context(sparse_interface="sparray"):
            found = model.transform(data[0]), model.decision_path(data[0])[0]
        assert all(isinstance(x, sp.csr_array) for x in found)


def test_a_control_character_in_a_name_leaves_a_plot_valid(mixed):
    X = mixed[0].rename(columns={"plan": "pl\x01an"}).replace("pro", "p\x02ro")
    y = target_for(fastpet.RandomForestRegressor, mixed[1])
    model = fastpet.RandomForestRegressor(5).fit(X, y)
    matplotlib = pytest.importorskip("matplotlib")
    for ax in (
        fastpet.plots.plot_importances(oob_permutation_importance(model, X, y)),
        fastpet.plots.plot_partial_dependence(partial_dependence(model, X, "pl\x01an")),
    ):
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(file := io.BytesIO(), format="svg")
        assert "pl\\x01an" in "".join(ElementTree.fromstring(file.getvalue()).itertext())
