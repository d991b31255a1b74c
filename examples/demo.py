"""Five estimates from one forest, beside scikit-learn's forest, on handwritten digits."""

import time
from collections import defaultdict

import numpy as np
from sklearn import ensemble
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

import fastpet
from fastpet.evaluation import brier_score, total_auc

X, y = load_digits(return_X_y=True)
folds = StratifiedKFold(10, shuffle=True, random_state=0)
theirs = ensemble.RandomForestClassifier(n_jobs=-1, random_state=0)
ours = fastpet.RandomForestClassifier(n_jobs=-1, random_state=0)
calibrated = fastpet.RandomForestClassifier(estimate="calibrated", n_jobs=-1, random_state=0)
forests = {"scikit-learn": theirs, "fastpet": ours, "fastpet calibrated": calibrated}

times, probabilities = defaultdict(list), defaultdict(lambda: np.empty((len(y), 10)))
for train, test in folds.split(X, y):
    for name, forest in forests.items():
        start = time.perf_counter()
        forest.fit(X[train], y[train]).predict_proba(X[test])
        times[name].append(time.perf_counter() - start)
    probabilities["scikit-learn"][test] = theirs.predict_proba(X[test])
    for estimate in ("vote", "frequency", "laplace", "m", "calibrated"):
        found = calibrated.predict_proba(X[test], estimate=estimate)
        probabilities[f"fastpet {estimate}"][test] = found

print(f"Handwritten digits: {len(y)} rows in ten folds, 100 trees\n")
print(" " * 20 + "".join(f"{x:>11}" for x in ("accuracy", "total AUC", "Brier", "log loss")))
for name, found in probabilities.items():
    accuracy = (found.argmax(axis=1) == y).mean()
    scores = [score(y, found) for score in (total_auc, brier_score, log_loss)]
    print(f"{name:<20}" + "".join(f"{score:>11.4f}" for score in [accuracy, *scores]))

print("\nFit and predict, the median fold")
for name, seconds in times.items():
    speed = np.median(times["scikit-learn"]) / np.median(seconds)
    print(f"{name:<20}{np.median(seconds):>9.3f} s, {speed:.1f} times scikit-learn's speed")
