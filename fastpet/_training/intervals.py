"""Quantiles from leaves' members, and intervals whose coverage out-of-bag rows have checked.

A row's depth says how far inside its predicted distribution its target lies: the lesser of the
shares of the members that are at most and at least the target. Outside all members, it is minus
the distance to them, in units of their range. The interval for a coverage holds the targets that
are as deep as that share of the out-of-bag rows were (Chernozhukov and others, 2021).
"""

import numpy as np

from .._engine.draws import uniforms
from .._engine.members import Members
from .._tasks.quantiles import QuantileRegression
from .._tasks.task import Target
from .._types import Array, Floats, Rows
from .fingerprints import fingerprint
from .fitted import Fitted

MAX_CHECKED_ROWS = 20_000  # these fix a coverage of 90% to within half a point
ENDS = np.array([0.0, 1.0])


def members_of(fitted: Fitted) -> Members:
    if "members" not in fitted.cache:
        tallies = [tree.leaves.members for tree in fitted.forest.trees]
        fitted.cache["members"] = Members(tallies, fitted.task.n_ranks)
    members: Members = fitted.cache["members"]
    return members


def _values(fitted: Fitted) -> Floats:
    assert isinstance(fitted.task, QuantileRegression)
    return fitted.task.values


def _left_out_leaves(
    fitted: Fitted, rows: Rows, chosen: Array | slice, n_jobs: int | None
) -> Array:
    """Some training rows' leaves, with -1 in the trees that drew them."""
    assert fitted.origin is not None
    leaves = fitted.forest.leaves(rows._replace(X=rows.X[chosen]), n_jobs)
    drawn = [fitted.origin.bagging.draws(tree.seed)[chosen] > 0 for tree in fitted.forest.trees]
    leaves[np.transpose(drawn)] = -1
    return leaves


def _table_digest(rows: Rows) -> Array:
    return np.array([fingerprint(rows.X, np.zeros((1, rows.size)), 1).digest], np.uint64)


def quantiles(
    fitted: Fitted, rows: Rows, levels: Floats, out_of_bag: bool, n_jobs: int | None
) -> Floats:
    ascending, places = np.unique(levels, return_inverse=True)
    members = members_of(fitted)
    if not out_of_bag:
        ranks = fitted.forest.leaves(rows, n_jobs, lambda x: members.quantiles(x, ascending))
    elif fitted.origin and np.array_equal(_table_digest(rows), fitted.history["table"]):
        ranks = members.quantiles(_left_out_leaves(fitted, rows, slice(None), n_jobs), ascending)
    else:
        raise ValueError(
            "Out-of-bag quantiles need the training rows, in their order, and no merge."
        )
    return np.where(ranks >= 0, _values(fitted)[ranks], np.nan)[:, places]


def _range_of(ends: Floats, values: Floats) -> Floats:
    """With a floor, so that members that all agree can be widened too."""
    return ends[:, 1] - ends[:, 0] + (values[-1] - values[0] or 1) / 100


def learn(fitted: Fitted, rows: Rows, target: Target, n_jobs: int | None) -> dict[str, Array]:
    """The out-of-bag rows' depths, ascending, and their weights."""
    (chosen,) = np.nonzero(target.weights)
    values = _values(fitted)
    members = members_of(fitted)
    if len(chosen) > MAX_CHECKED_ROWS:
        chosen = chosen[uniforms(0, len(chosen)) * len(chosen) < MAX_CHECKED_ROWS]
    leaves, y = _left_out_leaves(fitted, rows, chosen, n_jobs), target.y[0, chosen]
    depths = members.tails(leaves, target.classes[0].of_row[chosen])
    (outside,) = np.nonzero(depths == 0)
    ends = values[members.quantiles(leaves[outside], ENDS)]
    depths[outside] = np.minimum(y[outside] - ends[:, 0], ends[:, 1] - y[outside]) / _range_of(
        ends, values
    )
    order = np.argsort(depths)[: np.count_nonzero(~np.isnan(depths))]
    return {
        "depths": depths[order],
        "weights": target.weights[chosen][order],
        "table": _table_digest(rows),
    }


def predict(fitted: Fitted, rows: Rows, coverage: float, n_jobs: int | None) -> Floats:
    if fitted.changed_by or not len(fitted.history.get("depths", ())):
        raise ValueError(
            "predict_interval needs the out-of-bag rows of one fit, and this model has none. Use "
            "predict_quantiles."
        )
    depths = fitted.history["depths"]
    weights = fitted.history["weights"]
    values = _values(fitted)
    # With the new row counted as one more, as in conformal prediction.
    allowed = (1 - coverage) * (weights.sum() + weights.mean()) - weights.mean()
    depth = (
        depths[np.searchsorted(np.cumsum(weights)[:-1], allowed, "right")]
        if allowed >= 0
        else -np.inf
    )
    level = min(max(depth, 0), 0.5)
    ends = quantiles(
        fitted, rows, np.array([level, min(1 - level + 1e-9, 1)], float), False, n_jobs
    )
    widened = ends + np.outer(_range_of(ends, values), [min(depth, 0), -min(depth, 0)])
    return np.clip(widened, values[0], values[-1])
