"""Boström's study on its 34 data sets, and the calibrated estimate against scikit-learn's tools."""

import warnings
from typing import ClassVar

import datasets
import joblib
import numpy as np
import pandas as pd
from common import N_JOBS, geometric_mean, run
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import StratifiedKFold
from tqdm import tqdm

import fastpet
from fastpet.evaluation import brier_score, compare_estimates, win_loss

PAPER_NAMES = {
    "vote": "AV",
    "frequency": "RF",
    "laplace": "LP",
    "m=1": "M1",
    "m=2": "M2",
    "m=n_classes": "MK",
}
METRICS = {"accuracy": ("accuracy", 100), "total_auc": ("auc", 100), "brier_score": ("brier", 1)}
MAX_ROWS = 3000
CLIP = 1e-6


def on_each_set(function, options, part="uci"):
    names = datasets.uci_names(options.data)
    if part == "practice":
        index = datasets.read_index(options.data, part)
        names = [name for name in index if index[name]["task"] == "classification"]
    calls = (
        joblib.delayed(function)(*datasets.read_table(options.data, part, name, str), options)
        for name in names
    )
    results = joblib.Parallel(N_JOBS, return_as="generator")(calls)
    return dict(zip(names, tqdm(results, total=len(names), unit="set"), strict=True))


def log_loss(labels, probabilities):
    return -np.log(np.maximum(probabilities[np.arange(len(labels)), labels], CLIP)).mean()


def sharpened(labels, probabilities):
    """Raise to the one power that suits the other half of the rows best, and normalise."""
    logs, result = np.log(probabilities + 0.01), np.empty_like(probabilities)
    half = np.arange(len(labels)) % 2 == 0
    for mine in (half, ~half):
        power = minimize_scalar(
            lambda a, rows=~mine: log_loss(labels[rows], softmax(a * logs[rows], axis=1)),
            bounds=(0.1, 20),
        ).x
        result[mine] = softmax(power * logs[mine], axis=1)
    return result


def study_one(X, y, options):
    """Each estimate's scores, as means over seeds."""
    warnings.filterwarnings("ignore", "The least populated class")
    runs = []
    for seed in range(options.repeats or 3):
        forest = fastpet.RandomForestClassifier(50, random_state=seed)
        folds = StratifiedKFold(10, shuffle=True, random_state=seed)  # which may part copies
        result = compare_estimates(forest, X, y, folds)
        forest.set_params(estimation_set="in_bag")
        in_bag = compare_estimates(forest, X, y, folds, PAPER_NAMES)
        labels, scores = np.searchsorted(result.classes, result.y), pd.DataFrame(result.scores)
        scores["in-bag Brier"] = in_bag.scores["brier_score"]
        for name, held_out in result.probabilities.items():
            scores.loc[name, "confidence"] = held_out.max(axis=1).mean()
            scores.loc[name, "sharpened Brier"] = brier_score(labels, sharpened(labels, held_out))
        runs.append(scores)
    return sum(runs) / len(runs)


def study(options):
    ours = pd.concat(on_each_set(study_one, options)).round(12).unstack(sort=False)
    paper = pd.read_csv(
        options.data / "uci/bostrom2007-scores.csv", index_col=["metric", "dataset"]
    )
    paper_wins = pd.read_csv(
        options.data / "uci/bostrom2007-wins.csv", index_col=[0, 1, 2]
    ).sort_index()
    tables, means, gaps = {}, {}, {}
    for metric, (paper_metric, scale) in METRICS.items():
        found = ours[metric][list(PAPER_NAMES)] * scale
        printed = (
            paper.loc[paper_metric]
            .loc[found.index, PAPER_NAMES.values()]
            .set_axis(PAPER_NAMES, axis=1)
        )
        digits = 3 if scale == 1 else 1
        both = found.map(f"{{:.{digits}f}}".format) + " / " + printed.map(f"{{:.{digits}f}}".format)
        tables[f"{metric} (Tables 2 and 3): fastpet / paper"] = both.to_dict("index")
        means[metric] = {
            x: f"{found[x].mean():.{digits}f} / {printed[x].mean():.{digits}f}" for x in found
        }
        gaps[metric] = {"mean absolute difference": (found - printed).abs().mean(axis=None)}
        table = win_loss(found, greater_is_better=metric != "brier_score")
        tables[f"{metric} (Table 1): wins/losses, p; paper in brackets"] = {
            a: {
                b: f"{table.wins[a][b]}/{table.wins[b][a]}, {table.p_values[a][b]:.1g} "
                + "({}/{})".format(*paper_wins.loc[paper_metric, PAPER_NAMES[a], PAPER_NAMES[b]])
                if b != a
                else ""
                for b in PAPER_NAMES
            }
            for a in PAPER_NAMES
        }

    def wins_over_vote(metric, name):
        wins = win_loss(ours[metric][list(PAPER_NAMES)], greater_is_better=False).wins
        return f"{wins[name]['vote']}/{wins['vote'][name]}" if name in PAPER_NAMES else ""

    questions = {
        name: {
            "accuracy less confidence": 100 * (ours["accuracy"] - ours["confidence"])[name].mean(),
            "Brier": ours["brier_score"][name].mean(),
            "against vote": wins_over_vote("brier_score", name),
            "sharpened": ours["sharpened Brier"][name].mean(),
            "sharpened, against vote": wins_over_vote("sharpened Brier", name),
            "in-bag counts, against vote": wins_over_vote("in-bag Brier", name),
        }
        for name in ours["accuracy"]
    }
    return tables | {
        "Means: fastpet / paper": means,
        "From the paper's cells": gaps,
        "The open questions": questions,
    }


class RememberingForest(ClassifierMixin, BaseEstimator):
    """scikit-learn's forest, with a column for every class, as its temperature scaling needs.
    The calibrators ask for the same fits, so each is made once."""

    fits: ClassVar[dict] = {}

    def __init__(self, n_classes, seed):
        self.n_classes, self.seed = n_classes, seed

    def fit(self, X, y):
        if (key := joblib.hash((X, y))) not in self.fits:
            self.fits[key] = ensemble.RandomForestClassifier(random_state=self.seed).fit(X, y)
        self.forest_, self.classes_ = self.fits[key], np.arange(self.n_classes)
        return self

    def predict_proba(self, X):
        return self.forest_.predict_proba(X) @ np.eye(self.n_classes)[self.forest_.classes_]

    def predict(self, X):
        return self.forest_.predict(X)


def calibration_one(X, y, options):
    runs = [calibration_run(X, y, seed) for seed in range(options.repeats or 1)]
    return sum(runs) / len(runs)


def calibration_run(X, y, seed):
    warnings.simplefilter("ignore", UserWarning)  # of classes rarer than the folds
    warnings.simplefilter("ignore", RuntimeWarning)
    rows = np.random.default_rng(seed).permutation(len(y))[:MAX_ROWS]
    X, labels = X.iloc[rows], np.unique(y[rows], return_inverse=True)[1]
    X = X.apply(lambda x: x.cat.remove_unused_categories() if x.dtype == "category" else x)
    one_hot = pd.get_dummies(X, dummy_na=True).to_numpy(np.float32)
    held_out = {}
    for train, test in StratifiedKFold(5).split(rows, labels):
        RememberingForest.fits.clear()
        seen, y_train = np.unique(labels[train], return_inverse=True)
        inner = list(StratifiedKFold(5).split(train, y_train))
        peers = {"scikit-learn": RememberingForest(len(seen), seed)}
        for method in ("sigmoid", "isotonic", "temperature"):
            for many in (True, False):
                peers[f"{method}, ensemble={many}"] = CalibratedClassifierCV(
                    RememberingForest(len(seen), seed), method=method, cv=inner, ensemble=many
                )
        found = {
            name: peer.fit(one_hot[train], y_train).predict_proba(one_hot[test])
            for name, peer in peers.items()
        }
        forest = fastpet.RandomForestClassifier(estimate="calibrated", random_state=seed).fit(
            X.iloc[train], y_train
        )
        found |= {
            f"fastpet {x}": forest.predict_proba(X.iloc[test], x)
            for x in ("frequency", "calibrated")
        }
        for name, probabilities in found.items():
            held_out.setdefault(name, np.zeros((len(rows), labels.max() + 1)))[
                np.ix_(test, seen)
            ] = probabilities
    return pd.DataFrame(
        {
            name: {
                "brier": brier_score(labels, x),
                "log loss": log_loss(labels, x),
                "accuracy": np.mean(x.argmax(axis=1) == labels),
            }
            for name, x in held_out.items()
        }
    )


def calibration(options):
    """On tables that the calibration was not chosen on."""
    scores = pd.concat(on_each_set(calibration_one, options, "practice"))
    accuracy = scores.xs("accuracy", level=1).mean()
    ratios = scores.div(scores["scikit-learn"], axis=0)
    brier, log = (ratios.xs(metric, level=1) for metric in ("brier", "log loss"))
    table = {
        name: {
            "Brier ratio": geometric_mean(brier[name]),
            "median": brier[name].median(),
            "worst": brier[name].max(),
            "wins/losses": f"{(brier[name] < 1).sum()}/{(brier[name] > 1).sum()}",
            "log-loss ratio": geometric_mean(log[name]),
            "accuracy": 100 * accuracy[name],
        }
        for name in scores
    }
    return {"Against scikit-learn's forest": table}


if __name__ == "__main__":
    run(__doc__, {"study": study, "calibration": calibration})
