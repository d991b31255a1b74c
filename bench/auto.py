"""The auto forests beside CatBoost, LightGBM and scikit-learn, all at their defaults.

Times are of the CPU, for one thread to fit and predict.
"""

import time

import datasets
import numpy as np
from common import geometric_mean, run
from matplotlib.figure import Figure
from sklearn import ensemble

import fastpet

MAX_ROWS, FEW_ROWS = 12_000, 2000
OTHERS = {
    "large": ["adult", "magic", "connect-4", "covertype"],
    "uci": ["spambase", "splice", "yeast", "sick-euthyroid"],
}


def tables(options, task):
    """Every other table, from the first, was used to choose the recipes."""
    yield from datasets.practice(options, task, MAX_ROWS)
    for part, names in OTHERS.items() if task == "classification" else ():
        for name in names:
            yield name, *datasets.shuffled(*datasets.read_table(options.data, part, name), MAX_ROWS)


def catboost(kind, frame):
    import catboost

    texts = list(frame.select_dtypes("category"))
    options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False, "cat_features": texts}
    filled = frame.astype(dict.fromkeys(texts, object)).fillna(dict.fromkeys(texts, "missing"))
    return getattr(catboost, "CatBoost" + kind)(**options), filled


def lightgbm(kind, frame):
    import lightgbm

    return getattr(lightgbm, "LGBM" + kind)(n_jobs=1, verbose=-1), frame.set_axis(
        range(frame.shape[1]), axis=1
    )


def plain(kind, frame):
    options = {"estimate": "calibrated"} if kind == "Classifier" else {}
    return getattr(fastpet, "RandomForest" + kind)(random_state=0, **options), frame


MODELS = {
    "CatBoost": catboost,
    "auto forest": lambda kind, X: (getattr(fastpet, "AutoForest" + kind)(random_state=0), X),
    "plain forest": plain,
    "LightGBM": lightgbm,
    "scikit-learn": lambda kind, X: (
        getattr(ensemble, "RandomForest" + kind)(random_state=0),
        datasets.as_codes(X),
    ),
}


def measure(make, frame, y):
    """The loss on a third of the rows, and the time. A small table takes two turns."""
    kind, found = "Regressor" if y.dtype.kind == "f" else "Classifier", []
    for turn in range(1 + (len(y) < FEW_ROWS)):
        (model, X), is_test = make(kind, frame), np.arange(len(y)) % 3 == turn
        start = time.process_time()
        model.fit(X[~is_test], y[~is_test])
        if kind == "Regressor":
            losses = (model.predict(X[is_test]) - y[is_test]) ** 2
        else:
            of_truth = model.predict_proba(X[is_test]) * (y[is_test, np.newaxis] == model.classes_)
            losses = -np.log(np.maximum(of_truth.sum(axis=1), 1e-15))
        found.append((losses.mean(), time.process_time() - start))
    return np.mean(found, axis=0)


def summarise(ratios):
    rows = list(ratios.values())

    def over(summary, some):
        return {column: summary([row[column] for row in some]) for column in rows[0]}

    return ratios | {
        "geometric mean": over(geometric_mean, rows),
        "median": over(np.median, rows),
        "geometric mean, tables not chosen on": over(geometric_mean, rows[1::2]),
        "median, tables not chosen on": over(np.median, rows[1::2]),
        "share under 1": over(lambda x: np.mean(np.less(x, 1)), rows),
    }


def compare(options):
    results, figure = {}, Figure((10, 4.5), layout="constrained")
    for ax, task in zip(figure.subplots(1, 2), ("classification", "regression"), strict=True):
        losses, times = {}, {}
        for name, frame, y in tables(options, task):
            found = {model: measure(make, frame, y) for model, make in MODELS.items()}
            ratios = {model: x / found["CatBoost"] for model, x in found.items()}
            losses[name], times[name] = (
                {model: x[i] for model, x in ratios.items()} for i in (0, 1)
            )
        loss = "Log loss" if task == "classification" else "Squared error"
        results[f"{loss}, against CatBoost's"] = losses = summarise(losses)
        results[f"Time for {task}, against CatBoost's"] = times = summarise(times)
        for model in MODELS:
            place = times["geometric mean"][model], losses["geometric mean"][model]
            ax.scatter(*place)
            ax.annotate(model, place, (0, 7), textcoords="offset points", ha="center")
        ax.set(
            xscale="log",
            xlabel="CPU time, against CatBoost's",
            ylabel=f"{loss}, against CatBoost's",
            title=task.capitalize(),
        )
        ax.margins(0.15)
    figure.savefig(options.out / "auto.png", dpi=90)
    return results


if __name__ == "__main__":
    run(__doc__, {"compare": compare})
