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
from sklearn.base import clone
from sklearn.model_selection import KFold

import fastpet

MAX_ROWS, FEW_ROWS = 12_000, 2000
OTHERS = {
    "large": ["adult", "magic", "connect-4", "covertype"],
    "uci": ["spambase", "splice", "yeast", "sick-euthyroid"],
}
N_TRIALS = 30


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
    """On five folds, each stopped early."""

    def __init__(self, model):
        self.model = model.set_params(iterations=3000, learning_rate=0.1, early_stopping_rounds=50)

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.members = [
            self.model.copy().fit(X.iloc[own], y[own], eval_set=(X.iloc[rest], y[rest]))
            for own, rest in KFold(5).split(X)
        ]

    def predict(self, X):
        return np.mean([member.predict(X) for member in self.members], axis=0)

    def predict_proba(self, X):
        return np.mean([member.predict_proba(X) for member in self.members], axis=0)


def bagged_catboost(kind, frame):
    model, filled = catboost(kind, frame)
    return BaggedCatBoost(model), filled


class TunedLightGBM:
    """Optuna's trials stop early on a fifth of the rows. The best is fitted again on them all."""

    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        import lightgbm
        import optuna

        is_watched = np.arange(len(y)) % 5 == 0

        def loss_of(trial):
            model = clone(self.model).set_params(
                n_estimators=2000,
                learning_rate=trial.suggest_float("learning_rate", 0.03, 0.2, log=True),
                num_leaves=trial.suggest_int("num_leaves", 8, 256, log=True),
                min_child_samples=trial.suggest_int("min_child_samples", 3, 100, log=True),
                colsample_bytree=trial.suggest_float("colsample_bytree", 0.4, 1),
                reg_lambda=trial.suggest_float("reg_lambda", 0.01, 30, log=True),
                cat_smooth=trial.suggest_float("cat_smooth", 1, 100, log=True),
            )
            watching = {"eval_set": [(X[is_watched], y[is_watched])]}
            stop = lightgbm.early_stopping(30, verbose=False)
            model.fit(X[~is_watched], y[~is_watched], callbacks=[stop], **watching)
            trial.set_user_attr("n_estimators", model.best_iteration_)
            (loss,) = model.best_score_["valid_0"].values()
            return loss

        optuna.logging.disable_default_handler()
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(loss_of, N_TRIALS)
        self.model.set_params(**study.best_params, **study.best_trial.user_attrs).fit(X, y)
        self.classes_ = np.unique(y)

    def predict(self, X):
        return self.model.predict(X)

    def predict_proba(self, X):
        return self.model.predict_proba(X)


def tuned_lightgbm(kind, frame):
    model, renamed = lightgbm(kind, frame)
    return TunedLightGBM(model), renamed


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
    summaries = {"geometric mean": geometric_mean, "median": np.median, "worst": max}
    return table | {
        name: {x: summary([row[x] for row in rows]) for x in rows[0]}
        for name, summary in summaries.items()
    }


def unseen(options, task):
    makers = {"Auto": auto, "forest": plain, "LightGBM": lightgbm, "scikit-learn": scikit_learn}
    found = over_catboost(list(tables(options, task))[1::2], makers)
    return {f"Over CatBoost's, on {task} tables that no recipe was chosen on": found}


def real_tables(options):
    for name, entry in datasets.read_index(options.data, "real").items():
        if entry["task"] in ("classification", "regression"):
            yield name, *datasets.shuffled(*datasets.read_table(options.data, "real", name), None)


def real(options):
    makers = {"Auto": auto, "forest": plain, "LightGBM": lightgbm}
    makers |= {"tuned LightGBM": tuned_lightgbm, "bagged CatBoost": bagged_catboost}
    return {"Over CatBoost's, on real tables": over_catboost(real_tables(options), makers)}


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
            for x in (0.5, 2, 5)
        }
    return {"The share of its time_limit that a fit takes": table}


if __name__ == "__main__":
    sections = {x: partial(unseen, task=x) for x in ("classification", "regression")}
    run(__doc__, sections | {"real": real, "large": large, "flights": flights, "limits": limits})
