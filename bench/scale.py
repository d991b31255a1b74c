"""Sparse tables, many classes, Parquet files, and a cluster."""

import os
import pickle
import signal
import tempfile
import threading
from functools import partial

import datasets
import numpy as np
import peers
import resources
import scipy.sparse as sp
from common import race, run, skip, timed
from sklearn.metrics import log_loss

import fastpet

WORKER_BYTES = 10**9
PARTITIONS, PARTITION_ROWS, FEATURES = 125, 50_000, 40


def wide_table(size=100_000, stored=50):
    """Values in random columns, five of them from a range that depends on the class."""
    random, n_rows = np.random.default_rng(0), size * 5 // 4
    columns, values = random.integers(size, size=(n_rows, stored)), random.random((n_rows, stored))
    y = (random.random(n_rows) < 0.5).astype(int)
    columns[:, :5] = random.integers(1000, size=(n_rows, 5)) + 300 * y[:, np.newaxis]
    starts = np.arange(n_rows + 1, dtype=np.int32) * stored
    X = sp.csr_array(
        (values.ravel().astype(np.float32), columns.ravel().astype(np.int32), starts),
        (n_rows, size),
    )
    X.sum_duplicates()
    return datasets.split(X, y)


def varying_share(forest, X):
    """The share of all features that vary in a split node of a tree, weighted by its rows."""
    members = forest.estimators_[0].decision_path(X).T.tocsr()
    sizes = np.diff(members.indptr)
    chosen = np.random.default_rng(0).choice(len(sizes), 200, p=sizes / sizes.sum())
    return (
        np.mean([len(np.unique(X[members[[node]].indices].indices)) for node in chosen])
        / X.shape[1]
    )


def sparse(options):
    tables = {"100,000 x 100,000, 4 trees": (wide_table(), 4)}
    try:
        X, y, X_test, y_test = datasets.load(options.data, "basehock")
        tables["basehock"] = (sp.csr_array(X), y, sp.csr_array(X_test), y_test), 100
    except FileNotFoundError as error:
        skip("basehock", error)
    rows = {}
    for name, ((X, y, X_test, y_test), n_trees) in tables.items():
        ours = peers.ours(0, n_estimators=n_trees).fit(X, y)
        # scikit-learn's constant features use up draws, so it needs more for as many that vary.
        as_many = min(int(X.shape[1] ** 0.5 / varying_share(ours, X)), X.shape[1])
        models = {
            "fastpet": ours,
            "scikit-learn": peers.sklearn(0, n_estimators=n_trees),
            f"scikit-learn, max_features={as_many}": peers.sklearn(
                0, n_estimators=n_trees, max_features=as_many
            ),
        }
        fits = {label: partial(model.fit, X, y) for label, model in models.items()}
        times = race(fits, options.repeats or 2)
        for label, model in models.items():
            rows[f"{name}: {label}"] = {
                "fit s": times[label],
                "against fastpet": times[label] / times["fastpet"],
                "accuracy %": 100 * model.score(X_test, y_test),
            }
    return {"Sparse tables": rows}


def classes(options):
    random = np.random.default_rng(0)
    y = random.integers(1000, size=100_000)
    X = (random.normal(size=(1000, 20))[y] + random.normal(0, 0.5, (100_000, 20))).astype(
        np.float32
    )
    forest = peers.ours(0, n_estimators=10)
    seconds, peak = resources.fit_apart(forest, X, y)
    n_leaves = sum(tree.get_n_leaves() for tree in forest.fit(X, y))
    row = {
        "fit s": seconds,
        "peak MB": peak / 1e6,
        "saved MB": len(pickle.dumps(forest)) / 1e6,
        "MB of dense leaves": n_leaves * 8000 / 1e6,
    }
    return {"1,000 classes on 100,000 rows": {"10 trees": row}}


def partition(number):
    X = np.random.default_rng(number).normal(size=(PARTITION_ROWS, FEATURES + 1))
    X[:, -1] = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * X[:, -1] > 0
    return X


def lazy_table(n_partitions):
    import dask
    import dask.array as da

    shape = PARTITION_ROWS, FEATURES + 1
    parts = [da.from_delayed(dask.delayed(partition)(i), shape, float) for i in range(n_partitions)]
    return da.vstack(parts)


def two_workers(**options):
    from distributed import Client

    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return Client(n_workers=2, threads_per_worker=1, **addresses, **options)


def booster():
    return fastpet.HistGradientBoostingClassifier(random_state=0)


def loss_of(model, as_table=np.asarray):
    test = np.vstack([partition(PARTITIONS + number) for number in range(4)])
    return log_loss(test[:, -1], model.predict_proba(as_table(test[:, :-1])))


def parquet(options):
    import polars as pl

    names, n_files = [f"x{place}" for place in range(FEATURES)], 80
    as_frame = partial(pl.DataFrame, schema=names)
    n_cells, rows = n_files * PARTITION_ROWS * FEATURES, {}
    with tempfile.TemporaryDirectory() as folder:
        for number in range(n_files):
            pl.DataFrame(partition(number), [*names, "y"]).write_parquet(f"{folder}/{number}.pq")
        lazy = pl.scan_parquet(f"{folder}/*.pq")
        _, peak = resources.fit_apart(booster(), lazy, "y")
        whole = lazy.collect()
        for name, table in {"Parquet": (lazy, "y"), "memory": (whole[names], whole["y"])}.items():
            seconds, model = timed(booster().fit, *table)
            rows[name] = {"fit s": seconds, "log loss": loss_of(model, as_frame)}
    rows["Parquet"]["peak bytes a cell"] = peak / n_cells
    return {f"A booster on {n_files * PARTITION_ROWS:,} rows": rows}


def boosting_cluster(options):
    table = lazy_table(40)
    local, models = table.compute(), {"one machine": booster(), "two workers": booster()}
    X, y = local[:, :-1].copy(), local[:, -1].copy()
    with two_workers():
        table = table.persist()
        table.sum().compute()
        fits = {
            "one machine": partial(models["one machine"].fit, X, y),
            "two workers": partial(
                fastpet.distributed.fit, models["two workers"], table[:, :-1], table[:, -1]
            ),
        }
        times = race(fits, options.repeats or 3)
    rows = {name: {"fit s": times[name], "log loss": loss_of(x)} for name, x in models.items()}
    return {f"A booster on {len(y):,} rows": rows}


def cluster(options):
    table = lazy_table(PARTITIONS)
    X, y, test, rows = table[:, :-1], table[:, -1], partition(PARTITIONS), {}
    with two_workers(memory_limit=WORKER_BYTES) as client:
        for name in ("undisturbed", "a worker killed halfway"):
            before = set(client.run(os.getpid).values())
            if rows:
                threading.Timer(
                    rows["undisturbed"]["fit s"] / 2, os.kill, [min(before), signal.SIGKILL]
                ).start()
            forest = peers.ours(0, max_samples=20_000)
            seconds, _ = timed(fastpet.distributed.fit, forest, X, y)
            client.wait_for_workers(2)
            rows[name] = {
                "fit s": seconds,
                "accuracy %": 100 * forest.score(test[:, :-1], test[:, -1]),
                "workers lost": len(before - set(client.run(os.getpid).values())),
            }
    local = np.vstack([partition(number) for number in range(PARTITIONS // 5)])
    alone = peers.ours(0, max_samples=20_000).fit(local[:, :-1], local[:, -1])
    rows["one machine, a fifth of the table"] = {
        "accuracy %": 100 * alone.score(test[:, :-1], test[:, -1])
    }
    return {f"{X.nbytes / 1e9:.0f} GB on two workers of {WORKER_BYTES / 1e9:.0f} GB": rows}


if __name__ == "__main__":
    sections = [sparse, classes, parquet, cluster, boosting_cluster]
    run(__doc__, {section.__name__: section for section in sections})
