"""Speed, size and memory beside scikit-learn, oneDAL and ONNX Runtime. Use a quiet machine."""

import io
import pickle
import zlib
from functools import partial

import datasets
import numpy as np
import peers
import resources
from common import race, run, with_means, with_ratios
from matplotlib.figure import Figure
from sklearn.metrics import accuracy_score, log_loss
from tqdm import tqdm

import fastpet

ESTIMATES = ["frequency", "vote", "laplace", "m", "calibrated"]
TURN = 0.5  # seconds for which a quick call is repeated in its turn, outside the headline suite
FIT_TURNS, PREDICTION_TURNS = 2, 7


def compare(makers, table, seed, method, score):
    """Each library's median times to fit and to predict, and its score. All get as many turns."""
    X, y, X_test, y_test = table
    models = {name: make(seed) for name, make in makers.items()}
    fits = race({name: partial(model.fit, X, y) for name, model in models.items()}, FIT_TURNS)
    calls = {name: partial(getattr(model, method), X_test) for name, model in models.items()}
    scores = {name: score(y_test, model.predict(X_test)) for name, model in models.items()}
    return fits, race(calls, PREDICTION_TURNS), scores


def suite(options, dtype=np.float32):
    """Whole runs, each with its own seed. A table's cell is the median of the runs."""
    makers, runs = peers.classifiers(), []
    tables = {
        name: (X.astype(dtype), y, X_test.astype(dtype), y_test)
        for name, (X, y, X_test, y_test) in datasets.each(options)
    }
    for seed in range(options.repeats or 3):
        runs.append(
            [compare(makers, x, seed, "predict_proba", accuracy_score) for x in tables.values()]
        )
    found = np.array([[[list(x.values()) for x in parts] for parts in run] for run in runs])

    def by_name(cells):
        return {x: dict(zip(makers, y, strict=True)) for x, y in zip(tables, cells, strict=True)}

    fit, predict = (by_name(np.median(found[:, :, part], axis=0)) for part in (0, 1))
    accuracy = by_name(100 * found[:, :, 2].mean(axis=0))
    accuracy["mean"] = {x: np.mean([row[x] for row in accuracy.values()]) for x in makers}
    of_runs = np.exp(np.log(found[:, :, :2]).mean(axis=1))  # runs by parts by libraries
    times = dict(zip(makers, of_runs.T, strict=True))
    headline = {
        title: {
            peer: f"{np.median(x):.1f} ({x.min():.1f} to {x.max():.1f})"
            for peer in list(makers)[2:]
            for x in [times[peer][part] / times[ours][part]]
        }
        for title, ours, part in [
            ("Fit", "fastpet", 0),
            ("Fit with exact=True", "fastpet, exact", 0),
            ("Batch predict_proba", "fastpet", 1),
        ]
    }
    if dtype == np.float32:
        draw({"Fit": fit, "Batch predict_proba": predict}, options.out / "speed.png")
    return {
        "Times each peer's speed: the median of the runs, and their range": headline,
        "Fit": with_ratios(fit),
        "Batch predict_proba": with_ratios(predict),
        "Test accuracy, %": accuracy,
    }


def float64(options):
    return suite(options, np.float64)


def draw(panels, path):
    figure = Figure((10, 4.5), layout="constrained")
    for ax, (title, times) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        libraries = list(next(iter(times.values())))
        for place, library in enumerate(libraries):
            speeds = [row["scikit-learn"] / row[library] for row in times.values()]
            ax.barh(np.arange(len(times)) + place / 4, speeds, 0.23, label=library)
        ax.set_yticks(np.arange(len(times)) + 0.25, times)
        ax.set(title=title, xlabel="Times scikit-learn's speed", ylim=(len(times) - 0.2, -0.2))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=90)


def serving(options):
    """Every estimate in a batch, one row, and the saved size; and the same after from_sklearn."""
    batch, one_row, size, repeats = {}, {}, {}, options.repeats or 5
    for name, (X, y, X_test, _) in datasets.each(options):
        ours, theirs = peers.ours(0, estimate="calibrated").fit(X, y), peers.sklearn(0).fit(X, y)
        calls = {x: partial(ours.predict_proba, X_test, x) for x in ESTIMATES}
        times = race(calls | {"theirs": partial(theirs.predict_proba, X_test)}, repeats)
        batch[name] = {x: times["theirs"] / times[x] for x in ESTIMATES}

        converted = fastpet.from_sklearn(theirs)
        calls = {
            "fastpet": ours.set_params(estimate="frequency").predict_proba,
            "scikit-learn": theirs.set_params(n_jobs=1).predict_proba,
            "from_sklearn": converted.predict_proba,
            **peers.onnx_runtime(theirs, X),
        }
        rows = np.split(X_test[:50], 50)  # different ones, as a service sees
        times = race({x: partial(each, call, rows) for x, call in calls.items()}, repeats, TURN / 4)
        one_row[name] = {x: time / len(rows) for x, time in times.items()}

        pickled = pickle.dumps(theirs)
        size[name] = {
            "fastpet / pickle": saved_size(ours) / len(pickled),
            "fastpet / compressed pickle": saved_size(ours) / len(zlib.compress(pickled, 3)),
            "from_sklearn / pickle": saved_size(converted) / len(pickled),
        }
    return {
        "Batch by estimate: times scikit-learn's speed": with_means(batch),
        "One NumPy row": with_ratios(one_row),
        "Saved size": with_means(size),
    }


def saved_size(model):
    fastpet.save(model, file := io.BytesIO())
    return file.tell()


def each(call, rows):
    for row in rows:
        call(row)


def frame_row(options):
    X, y, X_test, _ = datasets.load(options.data, "adult", as_frame=True)
    ours, theirs = peers.ours(0).fit(X, y), peers.sklearn(0).fit(datasets.as_codes(X), y)
    as_text = X_test.astype(dict.fromkeys(X.select_dtypes("category"), "str"))
    calls = {
        "fastpet": partial(each, ours.predict_proba, [as_text.iloc[[i]] for i in range(50)]),
        "scikit-learn": partial(
            each,
            theirs.set_params(n_jobs=1).predict_proba,
            np.split(datasets.as_codes(X_test[:50]), 50),
        ),
    }
    times = {name: time / 50 for name, time in race(calls, options.repeats or 5, TURN).items()}
    return {"One pandas row with text, against an encoded row": with_ratios({"adult": times})}


def calibration(options):
    times = {}
    for name, (X, y, *_) in datasets.each(options):
        calls = {
            x: partial(peers.ours(0, estimate=x).fit, X, y) for x in ("frequency", "calibrated")
        }
        times[name] = race(calls, options.repeats or 5, TURN)
    return {"Fit with and without calibration": with_ratios(times)}


def memory(options):
    table = {}
    for name, (X, y, *_) in datasets.each(options, ["covertype", "synthetic"]):
        ours, theirs = (
            resources.fit_apart(make(0), X, y)[1] / 1e6 for make in (peers.ours, peers.sklearn)
        )
        table[name] = {"fastpet MB": ours, "scikit-learn MB": theirs, "share": ours / theirs}
    tables = {f"{n:,}": datasets.synthetic(n)[:2] for n in (100_000, 1_000_000)}
    runs = [
        [resources.fit_apart(peers.ours(0), *table) for table in tables.values()]
        for _ in range(options.repeats or 3)
    ]
    medians = np.median(runs, axis=0) / [1, 1e6]
    growth = {x: {"s": y[0], "MB": y[1]} for x, y in zip(tables, medians, strict=True)}
    small, large = growth.values()
    growth["ratio"] = {x: large[x] / small[x] for x in small}
    return {"Peak memory of a fit above its input": table, "Ten times the rows": growth}


def million(options):
    """fastforest grows each tree on a part of the rows, so fastpet is shown set like that too."""
    from fastforest import FastForestClassifier

    X, y, X_test, y_test = datasets.synthetic(1_000_000)
    lean = {"n_estimators": 32, "max_samples": 0.4, "max_features": 0.3, "min_samples_split": 8}
    models = {
        "fastforest": FastForestClassifier(seed=0),
        "fastpet": peers.ours(0),
        "fastpet, lean": peers.ours(0, **lean, estimation_set="in_bag", estimate="calibrated"),
    }
    times = race({x: partial(model.fit, X, y) for x, model in models.items()}, options.repeats or 3)
    table = {
        name: {
            "fit s": times[name],
            "accuracy %": 100 * accuracy_score(y_test, model.predict(X_test)),
            "log loss": log_loss(y_test, model.predict_proba(X_test)),
        }
        for name, model in models.items()
    }
    return {"A million rows": table}


def small(options):
    times, accuracy = {}, {}

    def fit_and_predict(make, X, y, X_test, y_test):
        return np.mean(make(0).fit(X, y).predict(X_test) == y_test)

    for name in tqdm(datasets.uci_names(options.data), leave=False):
        frame, labels = datasets.read_table(options.data, "uci", name)
        if len(labels) < 1000:
            table = datasets.split(
                datasets.as_codes(frame), np.unique(labels, return_inverse=True)[1]
            )
            makers = {
                "fastpet": peers.ours,
                "scikit-learn": peers.sklearn,
                "scikit-learn, one job": partial(peers.sklearn, n_jobs=1),
            }
            calls = {x: partial(fit_and_predict, make, *table) for x, make in makers.items()}
            times[name] = race(calls, options.repeats or 3, TURN / 10)
            accuracy[name] = [100 * call() for call in calls.values()]
    summary = with_ratios(times)["geometric mean"]
    summary |= dict(
        zip(("fastpet %", "scikit-learn %"), np.mean(list(accuracy.values()), axis=0), strict=False)
    )
    return {"Small tables, fit and predict": {f"{len(times)} sets": summary}}


if __name__ == "__main__":
    sections = [
        suite,
        float64,
        serving,
        frame_row,
        calibration,
        memory,
        million,
        small,
    ]
    run(__doc__, {section.__name__: section for section in sections})
