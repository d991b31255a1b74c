"""The auto forests beside CatBoost and others, at their defaults.

Times are of the CPU, for one thread to fit and predict.
"""

import io
import time
from functools import partial

import datasets
import numpy as np
from common import geometric_mean, run, timed, with_means
from sklearn import ensemble
from sklearn.model_selection import KFold

import fastpet

MAX_ROWS, FEW_ROWS = 12_000, 2000
OTHERS = {
    "large": ["adult", "magic", "connect-4", "covertype"],
    "uci": ["spambase", "splice", "yeast", "sick-euthyroid"],
}
HANDFUL = ["attrition", "cells", "email", "abalone", "california"]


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


class BaggedCatBoost:
    """As the public leaderboards run it: on eight folds, each stopped early."""

    def __init__(self, model):
        self.model = model.set_params(
            iterations=10_000, learning_rate=0.05, early_stopping_rounds=100
        )

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.members = [
            self.model.copy().fit(X.iloc[own], y[own], eval_set=(X.iloc[rest], y[rest]))
            for own, rest in KFold(8).split(X)
        ]

    def predict(self, X):
        return np.mean([member.predict(X) for member in self.members], axis=0)

    def predict_proba(self, X):
        return np.mean([member.predict_proba(X) for member in self.members], axis=0)


def bagged_catboost(kind, frame):
    model, filled = catboost(kind, frame)
    return BaggedCatBoost(model), filled


def chimeraboost(kind, frame):
    import chimeraboost

    places = np.flatnonzero(frame.dtypes == "category").tolist()
    model = getattr(chimeraboost, "ChimeraBoost" + kind)
    return model(thread_count=1, random_state=0, cat_features=places or None), catboost(
        kind, frame
    )[1]


def auto(kind, frame):
    return getattr(fastpet, "AutoForest" + kind)(random_state=0), frame


def plain(kind, frame):
    options = {"estimate": "calibrated"} if kind == "Classifier" else {}
    return getattr(fastpet, "RandomForest" + kind)(random_state=0, **options), frame


def scikit_learn(kind, frame):
    return getattr(ensemble, "RandomForest" + kind)(random_state=0), datasets.as_codes(frame)


def attempt(make, frame, y, is_test):
    """The log loss or squared error, the time, and the model. Peers get dates as numbers."""
    kind = "Regressor" if y.dtype.kind == "f" else "Classifier"
    model, X = make(kind, frame if make is auto else datasets.without_dates(frame))
    start = time.process_time()
    model.fit(X[~is_test], y[~is_test])
    if kind == "Regressor":
        losses = (model.predict(X[is_test]) - y[is_test]) ** 2
    else:
        of_truth = model.predict_proba(X[is_test]) * (y[is_test, np.newaxis] == model.classes_)
        losses = -np.log(np.maximum(of_truth.sum(axis=1), 1e-15))
    return losses.mean(), time.process_time() - start, model


def measure(make, frame, y):
    """The loss on a third of the rows, and the time. A small table takes two turns."""
    turns = (np.arange(len(y)) % 3 == turn for turn in range(1 + (len(y) < FEW_ROWS)))
    return np.mean([attempt(make, frame, y, is_test)[:2] for is_test in turns], axis=0)


def over_catboost(some, makers):
    table = {}
    for name, frame, y in some:
        base, table[name] = measure(catboost, frame, y), {}
        for label, make in makers.items():
            ratios = measure(make, frame, y) / base
            table[name] |= {f"{label}: loss": ratios[0], f"{label}: time": ratios[1]}
    rows = list(table.values())
    summaries = {"geometric mean": geometric_mean, "median": np.median}
    return table | {
        name: {x: summary([row[x] for row in rows]) for x in rows[0]}
        for name, summary in summaries.items()
    }


def unseen(options, task):
    makers = {"Auto": auto, "forest": plain, "LightGBM": lightgbm, "scikit-learn": scikit_learn}
    found = over_catboost(list(tables(options, task))[1::2], makers)
    return {f"Over CatBoost's, on {task} tables that no recipe was chosen on": found}


def strong(options):
    some = [x for task in ("classification", "regression") for x in tables(options, task)]
    some = [x for x in some if x[0] in HANDFUL]
    for _, frame, y in (some[0], some[-1]):  # its first fits compile it
        measure(chimeraboost, frame, y)
    makers = {"Auto": auto, "bagged CatBoost": bagged_catboost, "ChimeraBoost": chimeraboost}
    return {"Over default CatBoost's": over_catboost(some, makers)}


def large(options):
    table = {}
    for name, make in datasets.LARGE.items():
        rows = make()
        ours, theirs = (np.array(attempt(x, *rows)[:2]) for x in (auto, catboost))
        table[name] = dict(zip(["loss", "time"], ours / theirs, strict=True))
    return {"Auto over CatBoost, on large tables": with_means(table)}


def flights(options):
    table, rows = {}, datasets.flights()
    for name, make in {"Auto": auto, "LightGBM": lightgbm}.items():
        loss, seconds, model = attempt(make, *rows)
        table[name] = {"log loss": loss, "s": seconds}
        if make is auto:
            fastpet.save(model, file := io.BytesIO())
            table[name]["MB"] = file.tell() / 1e6
    return {"Late arrivals from October on": table}


def limits(options):
    table = {}
    for name in ("flights, by time", "ratings of films, by time", "simulated"):
        frame, y, _ = datasets.LARGE[name]()
        model = auto("Regressor" if y.dtype.kind == "f" else "Classifier", frame)[0]
        table[name] = {
            f"of {x} s": timed(model.set_params(time_limit=x).fit, frame, y)[0] / x
            for x in (0.5, 1, 2, 5)
        }
    return {"The share of its time_limit that a fit takes": table}


if __name__ == "__main__":
    sections = {x: partial(unseen, task=x) for x in ("classification", "regression")}
    run(
        __doc__, sections | {"strong": strong, "large": large, "flights": flights, "limits": limits}
    )
