"""Slow, obvious versions of what the kernels do, and small helpers that tests share."""

import itertools
import math

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy
from sklearn.base import is_classifier, is_regressor

import fastpet
from fastpet._estimators.classifier import CountingClassifier

CLASSES = [getattr(fastpet, name) for name in fastpet.__all__ if name[0].isupper()]
CLASSES.remove(fastpet.Loss)
ESTIMATORS = [cls for cls in CLASSES if is_classifier(cls()) or is_regressor(cls())]
TREE_MODELS = [cls for cls in ESTIMATORS if "min_weight_fraction_leaf" in cls().get_params()]
TREE_CLASSIFIERS = [cls for cls in CLASSES if issubclass(cls, CountingClassifier)]
LEAF_ESTIMATES = [("frequency", None), ("vote", None), ("laplace", None), ("m", 3.0)]


def small(cls, **parameters):
    if cls is fastpet.StackingClassifier:
        members = [
            ("forest", fastpet.RandomForestClassifier(30)),
            ("tree", fastpet.DecisionTreeClassifier(max_depth=3)),
        ]
        return cls(members, **{"random_state": 0, **parameters})
    size = {"n_estimators": 8} if "n_estimators" in cls().get_params() else {}
    size |= {"max_iter": 30} if "learning_rate" in cls().get_params() else {}
    size |= {"n_estimators": 60} if cls is fastpet.CausalForest else {}
    return cls(**{"random_state": 0, **size, **parameters})


def target_for(cls, labels):
    """Regressors get the labels' numbers, and other forests times or effects to match."""
    if cls is fastpet.SurvivalForest:
        rows = np.arange(len(labels))
        times = 10 * np.unique(labels, return_inverse=True)[1] + rows % 7
        return np.rec.fromarrays([rows % 4 > 0, times], names="event,time")
    numbers = np.unique(labels, return_inverse=True)[1] * 1.5
    if cls is fastpet.CausalForest:
        return numbers * treatment_for(labels)
    return numbers if is_regressor(cls()) or cls is fastpet.HistGradientBoostingRanker else labels


def treatment_for(rows):
    return np.random.default_rng(1).random(len(rows)) < 0.5


def fit_small(cls, X, y, **parameters):
    given = {"treatment": treatment_for(y)} if cls is fastpet.CausalForest else {}
    if cls is fastpet.HistGradientBoostingRanker:
        given = {"groups": np.arange(len(y)) // 20}
    return small(cls, **parameters).fit(X, target_for(cls, y), **given)


def outputs(model, X):
    methods = ("predict_proba", "score_samples", "predict", "transform")
    found = next(getattr(model, name) for name in methods if hasattr(model, name))(X)
    return found.toarray() if sp.issparse(found) else found


def trees_of(model):
    return model._fitted.model.forest.trees


def same_trees(a, b):
    pairs = zip(trees_of(a), trees_of(b), strict=True)
    return all(x.splits.nodes.tolist() == y.splits.nodes.tolist() for x, y in pairs)


def encoded(model, X):
    X = model._served().encode(X).X
    return (X.toarray() if sp.issparse(X) else X).astype(float)


def child(tree, kinds, node, row):
    threshold, test, offset = tree.splits.nodes[node].tolist()
    feature, missing_right = divmod(test, 2)
    kinds, row = list(kinds), list(row)
    for column, kind, start, size in tree.splits.recodings.tolist():
        level = size - 1 if math.isnan(row[column]) else int(row[column])
        kinds.append(kind)
        row.append(float(tree.splits.recoded[start + level]))
    if feature >= len(kinds):
        total = 0.0
        for coefficient, centre, index, is_level in tree.splits.terms[
            feature - len(kinds)
        ].tolist():
            if not math.isnan(row[index]):
                total += coefficient * (row[index] == centre if is_level else row[index] - centre)
        right = total > threshold
    elif math.isnan(row[feature]):
        right = missing_right
    elif kinds[feature] == 1:
        right = not int(threshold) >> int(row[feature]) & 1
    else:
        right = row[feature] != threshold if kinds[feature] == 2 else row[feature] > threshold
    return node + offset + int(right)


def column_at(tree, n_columns, node):
    feature = tree.splits.nodes["test"][node] // 2
    return feature if feature < n_columns else tree.splits.recodings["column"][feature - n_columns]


def path(tree, kinds, row):
    nodes = [0]
    while tree.splits.nodes["offset"][nodes[-1]]:
        nodes.append(child(tree, kinds, nodes[-1], row))
    return nodes


def reaches(tree, kinds, X):
    """Rows by nodes."""
    mask = np.zeros((len(X), len(tree.splits.nodes)), bool)
    for index, row in enumerate(X):
        mask[index, path(tree, kinds, row)] = True
    return mask


def impurity(y, weights, criterion):
    """Times the weight, and averaged over the outputs."""
    if y.ndim == 2:
        return np.mean([impurity(column, weights, criterion) for column in y.T])
    total = weights.sum()
    if criterion == "squared_error":
        return weights @ (y - weights @ y / total) ** 2
    if criterion == "absolute_error":  # some row's target is always a median
        return (np.abs(y - y[:, np.newaxis]) @ weights).min()
    if criterion == "poisson":
        return weights @ xlogy(y, y * total / ((weights @ y) or 1))
    shares = np.bincount(y, weights) / total
    shares = shares[shares > 0]
    return total * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))


def decrease(left, y, weights, criterion):
    sides = sum(impurity(y[side], weights[side], criterion) for side in (left, ~left))
    return impurity(y, weights, criterion) - sides


def candidate_splits(column, kind, y, criterion):
    """Every mask of left rows that the documented rules allow."""
    missing, values = np.isnan(column), np.unique(column[~np.isnan(column)])
    if kind == 0:
        lefts = [column <= value for value in values]
    elif kind == 2:
        lefts = [column == value for value in values] + [~missing]
    else:
        sizes = range(len(values))
        subsets = (s for size in sizes for s in itertools.combinations(values[1:], size))
        lefts = [np.isin(column, [values[0], *subset]) for subset in subsets]
    masks = [mask for left in lefts for mask in (left, left | missing) if 0 < mask.sum() < len(y)]
    if criterion == "poisson":  # no side may predict a rate of zero where its parent does not
        rates = np.any(y, axis=0)
        return [x for x in masks if all(np.all(np.any(y[s], axis=0) == rates) for s in (x, ~x))]
    return masks


def leaf_estimate(counts, estimate, m, prior):
    """Boström's sections 2.1 to 2.4."""
    if estimate == "vote":
        top = np.isclose(counts, counts.max(), rtol=1e-12, atol=0)
        return top / top.sum()
    if estimate == "laplace":
        return (counts + 1) / (counts.sum() + len(counts))
    m = m if estimate == "m" else 0
    return (counts + m * prior) / (counts.sum() + m)


def counts_for(nodes, mask, y, weights, n_classes):
    """The counts at the end of a path, or at its last node that has any."""
    for node in reversed(nodes):
        if (rows := mask[:, node] & (weights > 0)).any():
            return np.bincount(y[rows], weights[rows], n_classes)
    return None


def shapley_values(value_of, n_features):
    """From the definition, over all subsets."""
    subsets = [
        s for size in range(n_features + 1) for s in itertools.combinations(range(n_features), size)
    ]
    worth = {subset: value_of(subset) for subset in subsets}
    return np.array(
        [
            sum(
                (worth[tuple(sorted((*s, i)))] - worth[s])
                / (n_features * math.comb(n_features - 1, len(s)))
                for s in subsets
                if i not in s
            )
            for i in range(n_features)
        ]
    )


def shapley_interactions(value_of, n_features):
    """Half of what one feature's presence does to the other's value; the rest on the diagonal."""
    found = np.zeros((n_features, *shapley_values(value_of, n_features).shape))
    for i in range(n_features):
        others = [j for j in range(n_features) if j != i]

        def change(subset, i=i, others=others):
            known = [others[place] for place in subset]
            return value_of((*known, i)) - value_of(tuple(known))

        found[i, others] = shapley_values(change, n_features - 1) / 2
    found[np.diag_indices(n_features)] = shapley_values(value_of, n_features) - found.sum(axis=1)
    return found


def in_bag(forest, weights):
    """Trees by rows."""
    return (
        np.array([np.bincount(x, minlength=len(weights)) for x in forest.estimators_samples_])
        * weights
    )
