"""Categories as they are, beside scikit-learn's TargetEncoder and integer codes."""

from functools import partial

import datasets
import numpy as np
import pandas as pd
from common import N_JOBS, race, run, with_means
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import fastpet
from fastpet.evaluation import brier_score

MAX_ROWS, N_TREES, MANY_LEVELS = 12_000, 60, 10


def synthetic(n_levels, n_classes):
    """Each level has an effect, which is most of the signal."""
    random = np.random.default_rng(n_levels + n_classes)
    levels, numbers = random.integers(n_levels, size=MAX_ROWS), random.normal(size=(MAX_ROWS, 4))
    width = max(n_classes, 1)
    scores = random.normal(size=(n_levels, width))[levels] + 0.3 * random.normal(
        size=(MAX_ROWS, width)
    )
    scores[:, 0] += 0.4 * numbers[:, 0]
    frame = pd.DataFrame(numbers).add_prefix("x").assign(level=pd.Categorical(levels))
    return frame, scores.argmax(axis=1) if n_classes else scores[:, 0]


def tables(options):
    for n_levels in (200, 2000):
        for n_classes in (0, 2, 5, 20):
            task = f"{n_classes} classes" if n_classes else "regression"
            yield f"{n_levels} levels, {task}", *synthetic(n_levels, n_classes)
    for task in ("classification", "regression") if options.data else ():
        for name, frame, y in datasets.practice(options, task, MAX_ROWS):
            if (frame.select_dtypes("category").nunique() > MANY_LEVELS).any():
                yield name, frame, y


def forest_of(library, y, **parameters):
    cls = library.RandomForestRegressor if y.dtype.kind == "f" else library.RandomForestClassifier
    return cls(N_TREES, **{"n_jobs": N_JOBS, "random_state": 0, **parameters})


def on_target_encoder(frame, y, leaf):
    target_type = "continuous" if y.dtype.kind == "f" else "auto"
    encoder = TargetEncoder(target_type=target_type, cv=KFold(5, shuffle=True, random_state=0))
    columns = make_column_transformer(
        (encoder, list(frame.select_dtypes("category"))), remainder="passthrough"
    )
    return make_pipeline(columns, forest_of(ensemble, y, min_samples_leaf=leaf))


def error(model, frame, y):
    """The squared error or the Brier score, on a third of the rows."""
    cut = len(y) * 2 // 3
    model.fit(frame[:cut], y[:cut])
    if y.dtype.kind == "f":
        return np.mean((model.predict(frame[cut:]) - y[cut:]) ** 2)
    return brier_score(y[cut:], model.predict_proba(frame[cut:]), model.classes_)


def accuracy(options):
    table = {
        name: {
            f"leaves of {leaf}": error(forest_of(fastpet, y, min_samples_leaf=leaf), frame, y)
            / error(on_target_encoder(frame, y, leaf), frame, y)
            for leaf in (1, 20)
        }
        for name, frame, y in tables(options)
    }
    made_up = {name: row for name, row in table.items() if "levels" in name}
    real = {name: row for name, row in table.items() if name not in made_up}
    title = "Error against scikit-learn's forest on TargetEncoder"
    return {f"{title}: synthetic": with_means(made_up), f"{title}: practice": with_means(real)}


def identifiers(options):
    table = {}
    for task in ("classification", "regression"):
        for name, frame, y in datasets.practice(options, task, MAX_ROWS // 2):
            random, forest = np.random.default_rng(1), forest_of(fastpet, y)
            base = error(forest, frame.assign(extra=random.normal(size=len(y))), y)
            table[name] = {
                f"{size:,} levels": error(
                    forest,
                    frame.assign(extra=pd.Categorical(random.integers(size, size=len(y)))),
                    y,
                )
                / base
                for size in (50, 1000, 10**9)
            }
    return {"Error with a random identifier, against a column of noise": with_means(table)}


def speed(options):
    found = [("adult", *datasets.read_table(options.data, "large", "adult"))]
    for task in ("classification", "regression"):
        found += datasets.practice(options, task)
    table = {}
    for name, frame, y in found:
        if frame.select_dtypes("category").shape[1]:
            fit = forest_of(fastpet, y).fit
            codes = frame.apply(lambda x: x.cat.codes if x.dtype == "category" else x)
            times = race(
                {"native": partial(fit, frame, y), "codes": partial(fit, codes, y)},
                options.repeats or 5,
            )
            table[name] = {"native / codes": times["native"] / times["codes"]}
    return {"Time to fit": with_means(table)}


if __name__ == "__main__":
    run(__doc__, {section.__name__: section for section in (accuracy, identifiers, speed)})
