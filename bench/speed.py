"""Speed, size and memory beside scikit-learn, oneDAL, YDF and ONNX Runtime. Use a quiet machine."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import datasets
import numpy as np
import peers
import resources
from common import race, run, timed, with_means, with_ratios
from matplotlib.figure import Figure
from sklearn.metrics import mean_squared_error
from tqdm import tqdm

import fastpet

ESTIMATES = ["frequency", "vote", "laplace", "m", "calibrated"]
TURN = 0.5  # seconds for which a quick call is repeated in its turn


def compare(makers, table, repeats, method, score):
    """Each library's best times to fit and predict, and its mean score, with a seed a repeat."""
    X, y, X_test, y_test = table
    fits, predictions, scores = ({name: [] for name in makers} for _ in range(3))
    for seed in range(repeats):
        models = {name: make(seed) for name, make in makers.items()}
        for name, time in race(
            {n: partial(m.fit, X, y) for n, m in models.items()}, 1, TURN
        ).items():
            fits[name].append(time)
            scores[name].append(score(y_test, models[name].predict(X_test)))
        calls = {name: partial(getattr(model, method), X_test) for name, model in models.items()}
        for name, time in race(calls, 2, TURN / 4).items():
            predictions[name].append(time)
    summaries = zip((fits, predictions, scores), (min, min, np.mean), strict=True)
    return [{name: summary(x) for name, x in found.items()} for found, summary in summaries]


def suite(options):
    makers, fit, predict, accuracy = peers.classifiers(), {}, {}, {}
    for name, table in datasets.each(options):
        fit[name], predict[name], accuracy[name] = compare(
            makers, table, options.repeats or 3, "predict_proba", lambda a, b: 100 * np.mean(a == b)
        )
    accuracy["mean"] = {x: np.mean([row[x] for row in accuracy.values()]) for x in makers}
    draw({"Fit": fit, "Batch predict_proba": predict}, options.out / "speed.png")
    return {
        "Fit": with_ratios(fit),
        "Batch predict_proba": with_ratios(predict),
        "Test accuracy, %": accuracy,
    }


def draw(panels, path):
    figure = Figure((10, 4.5), layout="constrained")
    for ax, (title, times) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        libraries = list(next(iter(times.values())))
        for place, library in enumerate(libraries):
            speeds = [row["scikit-learn"] / row[library] for row in times.values()]
            ax.barh(np.arange(len(times)) + place / 5, speeds, 0.19, label=library)
        ax.set_yticks(np.arange(len(times)) + 0.3, times)
        ax.set(title=title, xlabel="Times scikit-learn's speed", ylim=(len(times) - 0.2, -0.2))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=90)


def serving(options):
    """Every estimate in a batch, one row, and the saved size, from one fit of each library."""
    makers = {"scikit-learn": peers.sklearn, **peers.onedal("RandomForestClassifier")}
    batch, one_row, size, repeats = {peer: {} for peer in makers}, {}, {}, options.repeats or 3
    for name, (X, y, X_test, _) in datasets.each(options):
        ours = peers.ours(0, estimate="calibrated").fit(X, y)
        others = {peer: make(0).fit(X, y) for peer, make in makers.items()}
        calls = {x: partial(ours.predict_proba, X_test, x) for x in ESTIMATES}
        calls |= {peer: partial(model.predict_proba, X_test) for peer, model in others.items()}
        times, theirs = race(calls, repeats, TURN / 4), others["scikit-learn"]
        for peer in makers:
            batch[peer][name] = {x: times[peer] / times[x] for x in ESTIMATES}

        ours.set_params(estimate="frequency")
        calls = {
            "fastpet": ours.predict_proba,
            "scikit-learn": theirs.set_params(n_jobs=1).predict_proba,
        }
        rows = np.split(X_test[:50], 50)  # different ones, as a service sees
        calls = {
            x: partial(each, call, rows)
            for x, call in (calls | peers.onnx_runtime(theirs, X)).items()
        }
        one_row[name] = {x: time / len(rows) for x, time in race(calls, repeats, TURN / 4).items()}

        with tempfile.TemporaryDirectory() as folder:
            fastpet.save(ours, path := Path(folder, "model"))
            sizes = path.stat().st_size / 1e6, len(pickle.dumps(theirs)) / 1e6
        size[name] = {
            "fastpet MB": sizes[0],
            "scikit-learn MB": sizes[1],
            "share": sizes[0] / sizes[1],
        }
    return {
        **{f"Batch by estimate: times {x}'s speed": with_means(batch[x]) for x in makers},
        "One NumPy row": with_ratios(one_row),
        "Saved model": with_means(size),
    }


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


def threads(options):
    table, repeats = {}, options.repeats or 5
    for name, (X, y, X_test, _) in datasets.each(options, ["covertype", "synthetic"]):
        forests = {n_jobs: peers.ours(0, n_jobs=n_jobs) for n_jobs in (1, 2)}
        fit = race({n: partial(x.fit, X, y) for n, x in forests.items()}, repeats)
        batch = race(
            {n: partial(x.predict_proba, X_test) for n, x in forests.items()}, repeats, TURN
        )
        held, serial = resources.serial_shares(partial(forests[1].fit, X, y))
        table[name] = {
            "fit": fit[1] / fit[2],
            "batch": batch[1] / batch[2],
            "% of a one-thread fit holding the GIL": 100 * held,
            "% holding it or serial": 100 * serial,
        }
    return {"Two threads' speed against one's": table}


def memory(options):
    table = {}
    for name, (X, y, *_) in datasets.each(options, ["covertype", "synthetic"]):
        ours, theirs = (
            resources.fit_apart(make(0), X, y)[1] / 1e6 for make in (peers.ours, peers.sklearn)
        )
        table[name] = {"fastpet MB": ours, "scikit-learn MB": theirs, "share": ours / theirs}
    growth = {}
    for n_rows in (100_000, 1_000_000):
        runs = [
            resources.fit_apart(peers.ours(0), *datasets.synthetic(n_rows)[:2])
            for _ in range(options.repeats or 2)
        ]
        growth[f"{n_rows:,}"] = dict(zip(("s", "MB"), np.min(runs, axis=0) / [1, 1e6], strict=True))
    small, large = growth.values()
    growth["ratio"] = {x: large[x] / small[x] for x in small}
    return {"Peak memory of a fit above its input": table, "Ten times the rows": growth}


def variants(options):
    """Off the default path, on one table with categories and three of numbers alone."""
    table = {}
    for name, (X, y, *_) in datasets.each(options, ["adult", "magic", "letter", "synthetic"]):
        random = np.random.default_rng(0)
        frame = datasets.load(options.data, name, as_frame=True).X_train
        cases = {
            "default": ({}, X, None),
            "entropy": ({"criterion": "entropy"}, X, None),
            "real weights": ({}, X, random.uniform(0.5, 2, len(y))),
            "10% NaN": ({}, np.where(random.random(X.shape) < 0.1, np.nan, X), None),
            "float64": ({}, X.astype(np.float64), None),
        }
        if frame.select_dtypes("category").shape[1]:
            cases["native categories"] = ({}, frame, None)
        calls = {
            case: partial(peers.ours(0, **x).fit, rows, y, w)
            for case, (x, rows, w) in cases.items()
        }
        times = race(calls, options.repeats or 3, TURN)
        for case, (parameters, rows, weights) in cases.items():
            theirs, _ = timed(
                peers.sklearn(0, **parameters).fit, X if rows is frame else rows, y, weights
            )
            table[f"{name}, {case}"] = {
                "s": times[case],
                "against the default": times[case] / times["default"],
                "times scikit-learn's speed": theirs / times[case],
            }
    return {"Fit off the default path": table}


def regression(options):
    makers, fit, error = peers.regressors(), {}, {}
    for name, table in datasets.each(options, datasets.REGRESSION_SUITE, datasets.load_regression):
        fit[name], _, error[name] = compare(
            makers, table, options.repeats or 2, "predict", mean_squared_error
        )
    return {"Regression fit": with_ratios(fit), "Regression test MSE": error}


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
        serving,
        frame_row,
        calibration,
        threads,
        memory,
        variants,
        regression,
        small,
    ]
    run(__doc__, {section.__name__: section for section in sections})
