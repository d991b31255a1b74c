"""Every estimator at its defaults, against a constant, a plain model and its peers.

It prints each check that fails, and exits with 1 if any does. tests/test_sweep.py runs a part.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import datasets
import numpy as np
import pandas as pd
import sweep_jobs
from common import run
from scipy.special import expit, softmax
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import roc_auc_score
from tqdm import tqdm

import fastpet

MAX_ROWS, MIN_TESTED = 20_000, 3_000  # a smaller table is tested on each of its folds
SIGNAL = 0.97  # a table has some if a forest loses less than this share of a constant's loss
PLAIN, PEERS, COUNTERPART, INVARIANT, SLOWER = 1.05, 1.10, 1.25, 1.02, 3.0
EASY = 0.01  # of a constant's loss: differences below this mean nothing
COVERAGE, OVERALL, BY_QUARTILE = 0.8, 0.03, 0.1
NOISE_SEEDS, ERRORS = 4, 2  # a failure must exceed so many standard errors
LEAST_CHANCE, LEAST_SECONDS = 1e-3, 0.1


class Table(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    task: str  # "classes" or "numbers"
    n_past: int | None = None  # rows to train on, where the others follow in time


def _frame(values):
    return pd.DataFrame(values).add_prefix("x")


def _drawn(scores, random):
    return (softmax(scores, axis=1).cumsum(axis=1) < random.random((len(scores), 1))).sum(axis=1)


def rare_class(random, n_rows):
    X = random.normal(size=(n_rows, 6))
    return Table(_frame(X), 1 * (random.random(n_rows) < expit(2 * X[:, 0] - 6)), "classes")


def tiny_classes(random, n_rows):
    X = random.normal(size=(n_rows, 3))
    y = _drawn(np.c_[X[:, 0], -X[:, 0]], random)
    y[:7] = 2, 3, 4, 5, 5, 6, 6
    return Table(_frame(X), y, "classes")


def many_classes(random, n_rows):
    X = random.normal(size=(n_rows, 6))
    return Table(_frame(X), _drawn(1.5 * X @ random.normal(size=(6, 40)), random), "classes")


def mostly_zeros(random, n_rows):
    X = random.normal(size=(n_rows, 5))
    y = (random.random(n_rows) < expit(1.5 * X[:, 0] - 3)) * random.gamma(2, np.exp(X[:, 1] / 3))
    return Table(_frame(X), y, "numbers")


def long_tail(random, n_rows):
    X = random.normal(size=(n_rows, 5))
    return Table(_frame(X), random.lognormal(X[:, 0] + X[:, 1] / 2, 0.7), "numbers")


def panel(random, n_rows):
    sizes, n_days = random.lognormal(3, 1.5, 20), n_rows // 20
    X = pd.DataFrame({"store": pd.Categorical(np.tile(np.arange(20), n_days))})
    X["day"] = pd.date_range("2020", periods=n_days, unit="s").repeat(20)
    y = random.poisson(np.tile(sizes, n_days) * (1 + (X.day.dt.day_of_week == 5) / 4))
    return Table(X, y * 1.0, "numbers", 20 * (n_days * 4 // 5))


def shops(random, n_rows):
    visits = random.integers(n_rows // 15, size=n_rows)
    X, level = random.normal(size=(n_rows, 4))[visits], random.normal(size=n_rows)[visits]
    return Table(_frame(X), level + random.normal(size=n_rows) / 3, "numbers")


def shops_with_labels(random, n_rows):
    X, y, *_ = shops(random, n_rows)
    return Table(X, 1 * (y > 0), "classes")


GENERATED = [
    rare_class,
    tiny_classes,
    many_classes,
    mostly_zeros,
    long_tail,
    panel,
    shops,
    shops_with_labels,
]


def estimators(task):
    """By name. Those that predict neither classes nor numbers are in `other_failures`."""
    classes = [getattr(fastpet, name) for name in fastpet.__all__ if name[0].isupper()]
    suits = is_classifier if task == "classes" else is_regressor
    found = {cls.__name__: cls() for cls in classes if hasattr(cls, "fit") and suits(cls())}
    if task == "classes":
        found["calibrated forest"] = fastpet.RandomForestClassifier(estimate="calibrated")
    return found


def is_validated(name):
    """Whether held-out rows shape its answers."""
    return name.startswith(("Auto", "Hist", "calibrated"))


def counterpart(name):
    """In scikit-learn. An ensemble that it lacks is held to its single tree."""
    kind = "Classifier" if name.endswith("Classifier") else "Regressor"
    same = getattr(ensemble, name, None) or getattr(tree, name, None)
    return (same if same and "Stacking" not in name else getattr(tree, "DecisionTree" + kind))()


def boosting_peers(task):
    import lightgbm
    import xgboost

    kind, shape = ("Classifier" if task == "classes" else "Regressor"), {"max_leaves": 31}
    shape |= {"max_depth": 0, "grow_policy": "lossguide", "learning_rate": 0.1, "reg_lambda": 0}
    shape |= {} if task == "classes" else {"min_child_weight": 20}
    return {
        "LightGBM": getattr(lightgbm, "LGBM" + kind)(verbose=-1, n_jobs=1),
        "XGBoost": getattr(xgboost, "XGB" + kind)(enable_categorical=True, n_jobs=1, **shape),
    }


# Changes that should not matter. Each takes and gives the training rows, their targets and weights,
# the rows to test, and the unit of the predictions.


class Trial(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    new: pd.DataFrame
    weights: np.ndarray | None = None
    unit: float = 1.0

    def with_column(self, values):
        added = [{"added": x} for x in (values[: len(self.X)], values[len(self.X) :])]
        return self._replace(X=self.X.assign(**added[0]), new=self.new.assign(**added[1]))


def shuffle(trial, random):
    rows = random.permutation(len(trial.y))
    return trial._replace(X=trial.X.iloc[rows], y=trial.y[rows])


def other_unit(trial, random):
    return trial._replace(y=trial.y * 1e-4, unit=1e-4) if trial.y.dtype.kind == "f" else None


def identifier(trial, random):
    return trial.with_column([f"id{x}" for x in random.permutation(len(trial.X) + len(trial.new))])


def postcode(trial, random):
    numbers = random.integers(max(len(trial.X) // 10, 50), size=len(trial.X) + len(trial.new))
    return trial.with_column([f"PC{x}" for x in numbers])


def far_date(trial, random):
    if "day" not in trial.X.select_dtypes("datetime"):
        return None
    days = trial.X.day.to_numpy().copy()
    days[random.integers(len(days))] = np.datetime64("2202-01-01")
    return trial._replace(X=trial.X.assign(day=days))


def heavy_weight(trial, random):
    return trial._replace(weights=np.where(random.permutation(len(trial.y)), 1, 1e6))


CHANGES = [shuffle, other_unit, identifier, postcode, far_date]


class Outcome(NamedTuple):
    losses: np.ndarray  # of each tested row
    errors: np.ndarray  # the same, but for classes the Brier score, which a vote can be held to
    seconds: float
    inside: np.ndarray  # whether each row's interval held it; and the prediction


class Sweep:
    """The checks on one table. Each gives a sentence for every failure."""

    def __init__(self, table):
        self.table, self.outcomes = table, {}

    @cached_property
    def splits(self):
        rows, n_past = np.arange(len(self.table.y)), self.table.n_past
        if n_past:
            return [(rows[:n_past], rows[n_past:])]
        n_tested = min(4 * MIN_TESTED // len(rows) + 1, 4)
        return [(rows[rows % 4 != fold], rows[rows % 4 == fold]) for fold in range(n_tested)]

    def outcome(self, name, model, change: Callable | None = None, seed=0):
        if (key := (name, change, seed)) not in self.outcomes:
            parts = [self._attempt(model, *split, change, seed) for split in self.splits]
            self.outcomes[key] = parts[0] and Outcome(
                *(np.hstack(x) if np.ndim(x[0]) else sum(x) for x in zip(*parts, strict=True))
            )
        return self.outcomes[key]

    def _attempt(self, model, train, test, change, seed):
        X, y, task, _ = self.table
        library = type(model).__module__.partition(".")[0]
        if library != "fastpet":
            X = datasets.without_dates(X)
            X = datasets.as_codes(X) if library == "sklearn" else _with_plain_names(X)
        take = X.__getitem__ if library == "sklearn" else X.iloc.__getitem__
        trial = Trial(take(train), y[train], take(test))
        if change and (trial := change(trial, np.random.default_rng(0))) is None:
            return None
        model = clone(model)
        model.set_params(**{"random_state": seed} if "random_state" in model.get_params() else {})
        classes, labels = np.unique(trial.y, return_inverse=True)
        start = time.process_time()
        model.fit(trial.X, labels if task == "classes" else trial.y, sample_weight=trial.weights)
        seconds, inside = time.process_time() - start, np.empty((2, 0))
        if task == "classes":
            chances, truth = model.predict_proba(trial.new), y[test, np.newaxis] == classes
            losses = -np.log(np.maximum((chances * truth).sum(axis=1), LEAST_CHANCE))
            return losses, ((chances - truth) ** 2).sum(axis=1), seconds, inside
        found = model.predict(trial.new) / trial.unit
        if hasattr(model, "predict_interval"):
            low, high = model.predict_interval(trial.new, COVERAGE).T / trial.unit
            inside = np.array([(low <= y[test]) & (y[test] <= high), found])
        return (found - y[test]) ** 2, (found - y[test]) ** 2, seconds, inside

    @cached_property
    def constant(self):
        dummy = DummyClassifier() if self.table.task == "classes" else DummyRegressor()
        return self.outcome("a constant", dummy)

    def plain(self):
        kind = "Classifier" if self.table.task == "classes" else "Regressor"
        return self.outcome("RandomForest" + kind, getattr(fastpet, "RandomForest" + kind)())

    @cached_property
    def has_signal(self):
        kind = "Classifier" if self.table.task == "classes" else "Regressor"
        smooth = getattr(ensemble, "RandomForest" + kind)(30, min_samples_leaf=20)
        best = min(self.plain().losses.mean(), self.outcome("smooth", smooth).losses.mean())
        return best < SIGNAL * self.constant.losses.mean()

    def _exceeds(self, what, ours, theirs, factor, slack=0.0):
        excess = ours - factor * theirs
        noise = ERRORS * excess.std() / np.sqrt(len(excess))
        if excess.mean() > max(noise, slack, EASY * self.constant.losses.mean()):
            yield f"{what}: {ours.mean() / theirs.mean():.3f} times the loss"

    def accuracy(self, name, model):
        ours = self.outcome(name, model)
        if not is_validated(name):
            theirs = self.outcome(f"scikit-learn's {name}", counterpart(name))
            yield from self._exceeds(
                "against scikit-learn", ours.errors, theirs.errors, COUNTERPART
            )
            return
        yield from self._exceeds("against a constant", ours.losses, self.constant.losses, 1)
        if name.startswith("Hist"):
            peers = [self.outcome(*x).losses for x in boosting_peers(self.table.task).items()]
            yield from self._exceeds(
                "against its peers", ours.losses, min(peers, key=np.mean), PEERS
            )
        else:
            yield from self._exceeds("against the forest", ours.losses, self.plain().losses, PLAIN)

    def invariance(self, name, model):
        ours, field = self.outcome(name, model), "losses" if is_validated(name) else "errors"
        for change in CHANGES + [heavy_weight] * is_validated(name):
            if (changed := self.outcome(name, model, change)) is None:
                continue
            # A heavy row rightly rules its own leaves, so it is held only to the looser bar.
            factor, pair = PEERS if change is heavy_weight else INVARIANT, (changed, ours)
            losses = [getattr(x, field) for x in pair]
            if list(self._exceeds("", *losses, factor)):
                seeds = [self.outcome(name, model, None, x) for x in range(NOISE_SEEDS)]
                slack = ERRORS * np.ptp([getattr(x, field).mean() for x in seeds])
                yield from self._exceeds(f"after {change.__name__}", *losses, factor, slack)
            if changed.seconds > SLOWER * max(ours.seconds, LEAST_SECONDS):
                yield f"after {change.__name__}: {changed.seconds / ours.seconds:.1f} times as long"

    def coverage(self, name, model):
        inside, found = self.outcome(name, model).inside
        quarters = np.array_split(inside[np.argsort(found, kind="stable")], 4)
        parts = {"overall": (inside, OVERALL)}
        parts |= {f"in quartile {i + 1}": (x, BY_QUARTILE) for i, x in enumerate(quarters)}
        for where, (held, slack) in parts.items() if len(inside) else ():
            noise = ERRORS * np.sqrt(COVERAGE * (1 - COVERAGE) / len(held))
            if held.mean() < COVERAGE - max(slack, noise):
                yield f"{COVERAGE:.0%} intervals hold {held.mean():.0%} {where}"

    def failures(self, wanted=lambda name: True):
        if not self.has_signal:
            return []
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return [
                f"{name}, {failure}"
                for name, model in estimators(self.table.task).items()
                if wanted(name)
                for check in (self.accuracy, self.invariance, self.coverage)
                for failure in check(name, model)
            ]


def _with_plain_names(X):
    return X.set_axis([f"x{place}" for place in range(X.shape[1])], axis=1)


def _check_other(cls, X, random):
    """A score from 0 to 1 of an estimator that needs its own kind of target, on new rows."""
    model, (old, new), signal = cls(random_state=0), np.split(np.arange(len(X)), 2), X.x0.to_numpy()
    if cls is fastpet.SurvivalForest:
        y = pd.DataFrame({"time": random.exponential(np.exp(2 * signal)), "event": True})
        return model.fit(X.iloc[old], y.iloc[old]).score(X.iloc[new], y.iloc[new])
    if cls is fastpet.CausalForest:
        treatment = random.random(len(old)) < 0.5
        y = treatment * signal[old] + random.normal(size=len(old))
        found = model.fit(X.iloc[old], y, treatment=treatment).predict(X.iloc[new])
        return np.corrcoef(found, signal[new])[0, 1]
    if cls is fastpet.ForestImputer:
        found = model.fit(X.iloc[old]).transform(X.iloc[new].assign(x0=np.nan)).x0
        return np.corrcoef(found, signal[new])[0, 1]
    if cls is fastpet.HistGradientBoostingRanker:
        grades = np.digitize(signal, [0, 1, 2])
        model.fit(X.iloc[old], grades[old], groups=old // 20)
        return np.corrcoef(model.predict(X.iloc[new]), signal[new])[0, 1]
    model.fit(X.iloc[old])
    if cls is fastpet.IsolationForest:
        return roc_auc_score(np.abs(signal[new]) < 2.5, model.score_samples(X.iloc[new]))
    if cls is fastpet.RandomTreesEmbedding:
        sums = model.transform(X.iloc[old]).T @ signal[old]
        return np.corrcoef(model.transform(X.iloc[new]) @ sums, signal[new])[0, 1]
    raise NotImplementedError(f"The sweep has no check for {cls.__name__}. Add one.")


def other_failures(n_rows):
    known = estimators("classes") | estimators("numbers")
    random = np.random.default_rng(0)
    X = _frame(random.normal(size=(n_rows, 3)) / 2 + random.normal(size=(n_rows, 1)))
    tables = {"plain": X, "shuffle": X.sample(frac=1, random_state=0)}
    tables["identifier"] = X.assign(added=[f"id{x}" for x in range(n_rows)])
    tables["postcode"] = X.assign(
        added=[f"PC{x}" for x in random.integers(n_rows // 20, size=n_rows)]
    )
    failures = []
    for name in fastpet.__all__:
        if (
            name[0].isupper()
            and hasattr(cls := getattr(fastpet, name), "fit")
            and name not in known
        ):
            for change, table in tables.items():
                if (score := _check_other(cls, table, np.random.default_rng(0))) < 0.75:
                    failures.append(f"{name}, {change}: a score of {score:.2f}")
    return failures


def job_failures(n_rows):
    ratios = {x.__name__: sweep_jobs.loss_over_lightgbms(x, n_rows) for x in sweep_jobs.JOBS}
    return [f"{name}: {x:.2f} of LightGBM's loss" for name, x in ratios.items() if x > PEERS]


def real_tables(folder, part):
    for name, entry in datasets.read_index(folder, part).items():
        task = entry.get("task", "classification")
        if task in ("classification", "regression") and entry["features"] < 500:
            X, y = datasets.shuffled(*datasets.read_table(folder, part, name), MAX_ROWS)
            is_numeric = task == "regression"
            y = y if is_numeric else np.unique(y, return_inverse=True)[1]
            yield name, Table(X, y, "numbers" if is_numeric else "classes")


FAILURES = []


def report(tables, wanted=lambda name: True):
    found = {}
    for name, table in tqdm(tables, unit="table", leave=False):
        failures = Sweep(table).failures(wanted)
        found[name] = {"failures": len(failures)}
        FAILURES.extend(failures)
        for failure in failures:
            tqdm.write(f"{name}: {failure}")
    return {"The sweep": found}


def generated(options):
    FAILURES.extend(others := other_failures(4000) + job_failures(2000) + job_failures(24_000))
    print(*others, sep="\n")
    return report([(x.__name__, x(np.random.default_rng(0), 12_000)) for x in GENERATED])


if __name__ == "__main__":
    parts = {
        part: lambda options, part=part: report(list(real_tables(options.data, part)))
        for part in ("uci", "practice", "large", "real")
    }
    run(__doc__, {"generated": generated, **parts})
    sys.exit(bool(FAILURES))
