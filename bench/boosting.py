"""The booster beside LightGBM and XGBoost, at equal trees, leaves and bins. Use a quiet machine."""

from functools import partial

import datasets
import numpy as np
import scipy.sparse as sp
from common import N_JOBS, race, run, timed, with_means
from resources import fit_apart
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss, mean_squared_error

import fastpet
from fastpet._tasks.ranking import Queries

ROUNDS, LEAVES, BINS, RATE, LEAF_ROWS, L2 = 100, 31, 255, 0.1, 20, 1.0
REGRESSION = ["california", "diamonds", "elevators"]


def ours(kind):
    return getattr(fastpet, "HistGradientBoosting" + kind)(
        max_iter=ROUNDS, l2_regularization=L2, early_stopping=False, n_jobs=N_JOBS
    )


def lightgbm(kind):
    import lightgbm

    return getattr(lightgbm, "LGBM" + kind)(
        n_estimators=ROUNDS,
        num_leaves=LEAVES,
        max_bin=BINS,
        reg_lambda=L2,
        n_jobs=N_JOBS,
        verbose=-1,
    )


def xgboost(kind):
    import xgboost

    shape = {"grow_policy": "lossguide", "max_leaves": LEAVES, "max_depth": 0, "max_bin": BINS + 1}
    return getattr(xgboost, "XGB" + kind)(
        n_estimators=ROUNDS, learning_rate=RATE, reg_lambda=L2, n_jobs=N_JOBS, **shape
    )


MAKERS = {"fastpet": ours, "LightGBM": lightgbm, "XGBoost": xgboost}


def tables(options):
    for name, table in datasets.each(options):
        yield name, "Classifier", table
    for name in REGRESSION:
        frame, y = datasets.read_table(options.data, "practice", name)
        yield name, "Regressor", datasets.split(datasets.as_codes(frame), y)


def measure(kind, table, repeats):
    X, y, X_test, y_test = table
    models = {name: make(kind) for name, make in MAKERS.items()}
    fits = race({name: partial(x.fit, X, y) for name, x in models.items()}, repeats)
    method = "predict_proba" if kind == "Classifier" else "predict"
    calls = {name: partial(getattr(x, method), X_test) for name, x in models.items()}
    loss = partial(log_loss, labels=np.unique(y)) if kind == "Classifier" else mean_squared_error
    losses = {name: loss(y_test, call()) for name, call in calls.items()}
    predictions, (_, *peers) = race(calls, 3), MAKERS
    return {
        "fit, s": fits["fastpet"],
        "fit, times the faster": min(fits[x] for x in peers) / fits["fastpet"],
        "predict, times the faster": min(predictions[x] for x in peers) / predictions["fastpet"],
        **{f"loss over {x}'s": losses["fastpet"] / losses[x] for x in peers},
    }


def speed(options):
    found = {name: measure(*rest, options.repeats or 2) for name, *rest in tables(options)}
    return {"Beside the faster of LightGBM and XGBoost": with_means(found)}


def loss_of(kind, model, table):
    _, y, X_test, y_test = table
    if kind == "Regressor":
        return mean_squared_error(y_test, model.predict(X_test))
    return log_loss(y_test, model.predict_proba(X_test), labels=np.unique(y))


def beside(models, kind, table):
    """One fit of each. Speed is against the first."""
    times = race({name: partial(x.fit, *table[:2]) for name, x in models.items()}, 1)
    first = next(iter(times))
    losses = {name: loss_of(kind, x, table) for name, x in models.items()}
    return {
        name: {
            "s": times[name],
            f"times {first}'s speed": times[first] / times[name],
            "loss": losses[name],
        }
        for name in models
    }


def million(options):
    models = {
        "LightGBM": lightgbm("Classifier"),
        "XGBoost": xgboost("Classifier"),
        "LightGBM, GOSS": lightgbm("Classifier").set_params(data_sample_strategy="goss"),
        "LightGBM, quantised": lightgbm("Classifier").set_params(use_quantized_grad=True),
        "fastpet": ours("Classifier"),
        "fastpet, all rows": ours("Classifier").set_params(subsample=1.0),
    }
    return {"A million rows": beside(models, "Classifier", datasets.synthetic(1_000_000))}


def real(options, names):
    for name in names:
        frame, y = datasets.read_table(options.data, "real", name)
        kind = "Regressor" if y.dtype.kind == "f" else "Classifier"
        y = y if kind == "Regressor" else np.unique(y, return_inverse=True)[1]
        yield name, kind, datasets.split(datasets.as_codes(frame), y)


def sample(options):
    """On tables that the sample's rule was not chosen on."""
    found = {}
    for name, kind, table in real(
        options, ["cards", "access", "houses", "protein", "payments", "lecturers"]
    ):
        found[name] = {}
        for n_rounds in (ROUNDS, 1000):
            model = ours(kind).set_params(max_iter=n_rounds)
            seeds = range(options.repeats or 5)
            losses = [
                loss_of(kind, model.set_params(random_state=x).fit(*table[:2]), table)
                for x in seeds
            ]
            whole = loss_of(kind, model.set_params(subsample=1.0).fit(*table[:2]), table)
            found[name][f"{n_rounds} rounds"] = np.mean(losses) / whole
    return {"Loss over that of subsample=1.0": with_means(found)}


def long_runs(options):
    found = {}
    for name, kind, table in real(options, ["payments", "lecturers", "protein"]):
        models = {
            x: make(kind).set_params(n_estimators=1000) for x, make in list(MAKERS.items())[1:]
        }
        rows = beside(models | {"fastpet": ours(kind).set_params(max_iter=1000)}, kind, table)
        found[name] = {"times the faster": min(rows[x]["s"] for x in models) / rows["fastpet"]["s"]}
    return {"1,000 rounds": with_means(found)}


def other_jobs(options):
    import lightgbm as peer

    random, found = np.random.default_rng(0), {}

    def compare(name, mine, theirs):
        times = race({"fastpet": mine, "LightGBM": theirs}, options.repeats or 2)
        found[name] = {
            "s": times["fastpet"],
            "times LightGBM's speed": times["LightGBM"] / times["fastpet"],
        }

    def own(y, raw):
        return raw - y, np.ones(len(y))

    for n_rows in (5_000, 200_000):
        X, y = make_friedman1(n_rows, 20, noise=1, random_state=0)
        counts, years, labels = (
            random.poisson(y.clip(0) / 20),
            random.uniform(0.1, 1, n_rows),
            y > 14,
        )
        jobs = {
            "quantile": (
                {"loss": "quantile", "quantile": 0.9},
                {"objective": "quantile", "alpha": 0.9},
                y,
                {},
                {},
            ),
            "exposure": (
                {"loss": "poisson"},
                {"objective": "poisson"},
                counts,
                {"exposure": years},
                {"init_score": np.log(years)},
            ),
            "own loss": ({"loss": own}, {"objective": own}, y, {}, {}),
        }
        for name, (mine, theirs, target, my_fit, their_fit) in jobs.items():
            compare(
                f"{name}, {n_rows:,} rows",
                partial(ours("Regressor").set_params(**mine).fit, X, target, **my_fit),
                partial(lightgbm("Regressor").set_params(**theirs).fit, X, target, **their_fit),
            )
        watched = X[: n_rows // 4], labels[: n_rows // 4]
        compare(
            f"watching AUC, {n_rows:,} rows",
            partial(
                ours("Classifier").set_params(scoring="roc_auc").fit,
                X,
                labels,
                X_val=watched[0],
                y_val=watched[1],
            ),
            partial(
                lightgbm("Classifier").set_params(metric="auc").fit, X, labels, eval_set=[watched]
            ),
        )
    for n_columns in (100_000, 5_000):
        places = random.integers(100_000, size=10**6), random.integers(n_columns, size=10**6)
        X = sp.csr_matrix((random.random(10**6), places), (100_000, n_columns))
        y = X @ random.normal(size=n_columns)
        compare(
            f"sparse, {n_columns:,} columns",
            *(partial(make("Regressor").fit, X, y) for make in (ours, lightgbm)),
        )

    frame, grades = datasets.read_table(options.data, "real", "mq2008")
    queries = np.unique(frame.pop("query"), return_inverse=True)[1]
    order = np.argsort(queries, kind="stable")
    X, grades, queries, ranking = frame.to_numpy()[order], grades[order], queries[order], {}
    for fold in range(5):
        train, test = queries % 5 != fold, queries % 5 == fold
        sizes = np.unique(queries[train], return_counts=True)[1]
        models = {
            "fastpet's ranker": (
                fastpet.HistGradientBoostingRanker(early_stopping=False),
                {"groups": queries[train]},
            ),
            "LightGBM's ranker": (peer.LGBMRanker(n_jobs=N_JOBS, verbose=-1), {"group": sizes}),
            "fastpet's regressor": (ours("Regressor"), {}),
        }
        for name, (model, given) in models.items():
            seconds, _ = timed(partial(model.fit, X[train], grades[train], **given))
            ndcg = Queries.of(grades[test], queries[test]).ndcg(
                model.predict(X[test]), np.ones(test.sum()), 10
            )
            ranking.setdefault(name, []).append((seconds, ndcg))
    ranking = {
        k: {"s": np.median(x, axis=0)[0], "NDCG at 10": np.mean(x, axis=0)[1]}
        for k, x in ranking.items()
    }
    return {"Other jobs": found, "Ranking MQ2008, over five folds": ranking}


def many_classes(options):
    """The time that one tree for all takes to reach the default's loss, and the loss it ends at."""
    X, y = make_classification(
        25_000, 30, n_informative=15, n_classes=60, n_clusters_per_class=1, random_state=0
    )
    X, y, X_test, y_test = datasets.split(X, y)
    watched, found = {"X_val": X_test, "y_val": y_test}, {}
    for strategy, n_rounds in [("one_output_per_tree", ROUNDS), ("multi_output_tree", 500)]:
        model = ours("Classifier").set_params(multi_strategy=strategy, max_iter=n_rounds)
        seconds, _ = timed(partial(model.fit, X, y, **watched))
        losses = model.evals_result_["validation"]["loss"]
        goal = found["one_output_per_tree"]["least loss"] if found else losses.min()
        share = np.argmax(losses <= goal) / n_rounds if losses.min() <= goal else np.nan
        found[strategy] = {"least loss": losses.min(), "s to the default's": seconds * share}
    return {"60 classes": found}


def mixed_frame(n_rows):
    """Reals, whole numbers with gaps, and categories."""
    import polars as pl

    random = np.random.default_rng(0)
    reals, wholes = random.normal(size=(12, n_rows)), random.integers(200, size=(8, n_rows))
    frame = pl.DataFrame({f"x{place}": x for place, x in enumerate([*reals, *wholes])})
    frame = frame.with_columns(
        pl.col("x12", "x13").replace(0, None),
        pl.col("x16", "x17", "x18", "x19").cast(pl.String).cast(pl.Categorical),
    )
    return frame, reals[0] * reals[1] + wholes[-1] % 3 + random.normal(size=n_rows) > 1


def memory(options):
    import polars as pl

    X, y, *_ = datasets.synthetic(1_000_000)
    frame, labels = mixed_frame(2_700_000)
    codes = frame.with_columns(pl.col(pl.Categorical).to_physical())  # LightGBM takes no others
    cases = {
        "A million rows": ((X, y), (X, y)),
        "A polars frame of 2.7 million rows": ((frame, labels), (codes, labels)),
    }
    found = {
        title: {
            f"{name}, MB": fit_apart(MAKERS[name]("Classifier"), *table)[1] / 1e6
            for name, table in zip(("fastpet", "LightGBM"), tables, strict=True)
        }
        for title, tables in cases.items()
    }
    return {"Peak memory above the input's": found}


if __name__ == "__main__":
    sections = [speed, million, sample, long_runs, other_jobs, many_classes, memory]
    run(__doc__, {section.__name__: section for section in sections})
