"""Five estimates from one forest, beside scikit-learn's forest, on handwritten digits."""

import time

from sklearn import ensemble
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import fastpet
from fastpet.evaluation import brier_score, total_auc

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)


def best_time(forest):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        forest.fit(X_train, y_train).predict_proba(X_test)
        times.append(time.perf_counter() - start)
    return min(times)


def print_scores(name, probabilities):
    accuracy = (probabilities.argmax(axis=1) == y_test).mean()
    scores = [score(y_test, probabilities) for score in (total_auc, brier_score, log_loss)]
    print(f"{name:<20}" + "".join(f"{score:>11.4f}" for score in [accuracy, *scores]))


theirs = ensemble.RandomForestClassifier(n_jobs=-1, random_state=0)
ours = fastpet.RandomForestClassifier(n_jobs=-1, random_state=0)
their_time, our_time = best_time(theirs), best_time(ours)
calibrated_time = best_time(ours.set_params(estimate="calibrated"))

print(f"Handwritten digits: {len(X_train)} rows to train, {len(X_test)} to test, 100 trees\n")
print(" " * 20 + "".join(f"{x:>11}" for x in ("accuracy", "total AUC", "Brier", "log loss")))
print_scores("scikit-learn", theirs.predict_proba(X_test))
for estimate in ("vote", "frequency", "laplace", "m", "calibrated"):
    print_scores(f"fastpet {estimate}", ours.predict_proba(X_test, estimate=estimate))

print(f"\nFit and predict\n{'scikit-learn':<20}{their_time:>9.3f} s")
for name, seconds in (("fastpet", our_time), ("fastpet calibrated", calibrated_time)):
    print(f"{name:<20}{seconds:>9.3f} s, {their_time / seconds:.1f} times as fast")
