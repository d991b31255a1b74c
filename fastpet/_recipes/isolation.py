"""Train an isolation forest.

Its trees send a new level, or a gap in a column that had none, along with the crowd. So one more
tree, a chain of tests with one for each column, takes a usual path's length off such a row's.
"""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from .._data.schema import Schema, Table
from .._engine import NUMERIC
from .._engine.draws import uniforms
from .._engine.nodes import pack
from .._model.bags import draw_seed, resample
from .._model.leaves import Vectors
from .._model.model import Model, Part
from .._model.record import Fitted, Trace
from .._model.splits import Recoding, Splits
from .._model.tallies import Tallies
from .._model.tree import Tree
from .._tasks.isolation import Isolation, expected_depth
from .._training.examples import Examples
from .._training.forest import ForestTrainer
from .._training.recipe import Recipe
from .._types import Array, Floats, Rows
from .._warnings import warn

AUTO_ROWS = 256
# Trees draw from a pool of the rows, so that a fit costs little however long the table is.
MIN_POOL, POOL_PER_DRAWN = 1 << 14, 32
MAX_TESTS = 1_000
RARELY_NEW = 0.01  # the share of the rows that have a level to themselves; at more, new is normal


def marking_new_levels(schema: Schema) -> Schema:
    marked = {i: replace(x, marks_new=True) for i, x in schema.categories.items() if x.levels}
    return replace(schema, special=schema.special | marked)


def _chain_of_tests(table: Table) -> Splits | None:
    """A row goes right, to a leaf, at the first test that finds something new in it."""
    (schema, rows), features, recodings = table, list[int](), []
    for column in [*schema.categories, *range(min(schema.n_features, MAX_TESTS))]:
        if len(features) == MAX_TESTS or column in features:
            continue
        has_gaps = rows.has_missing and bool(np.isnan(rows.column(column)).any())
        if column not in schema.categories:
            features += [] if has_gaps else [column]
        elif schema.column(column).marks_new:
            values, is_new = rows.column(column), np.zeros(schema.n_levels[column] + 1)
            counts = np.bincount(values[~np.isnan(values)].astype(np.intp))
            is_new[-2:] = np.sum(counts == 1) <= max(RARELY_NEW * rows.size, 1), not has_gaps
            features.append(column)
            recodings.append(Recoding(column, NUMERIC, is_new))
    if not features:
        return None
    tested, thresholds = np.array(features), np.full(len(features), np.inf)
    tested[: len(recodings)] = schema.n_features + np.arange(len(recodings))
    thresholds[: len(recodings)] = 0.5
    is_split = np.r_[True, np.tile([True, False], len(features) - 1), False, False]
    nodes = pack(is_split, (2 * tested + 1).astype(np.uint32), thresholds)
    return Splits(nodes).with_recodings(recodings)


def with_novelty(model: Model, rows: Rows, usual_length: float) -> Model:
    """`rows` are all that the model was fitted on."""
    splits = _chain_of_tests(Table(model.schema, rows))
    if splits is None:
        return model
    lengths, weights = np.full(splits.n_leaves, -usual_length), np.full(splits.n_leaves, 1e-9)
    lengths[-2], weights[-2] = 0, rows.size  # the leaf on the left of the last test
    leaves = Vectors((Tallies.of_numbers(splits.leaf_numbers, lengths, weights),))
    tree = Tree(splits, leaves, np.empty(0, np.intp), np.empty(0))
    chain = replace(model.forest, trees=(tree,), tree_weights=np.ones(1), divisor=1.0)
    parts = Part(model.forest, name="isolation trees"), Part(chain, name="what was never seen")
    return replace(model, parts=parts)


class RandomSplitsTrainer(ForestTrainer):
    @property
    def has_independent_trees(self) -> bool:
        return False  # as the trees of one fit share a pool of rows and a cut


@dataclass(frozen=True, kw_only=True)
class IsolationTrainer(RandomSplitsTrainer):
    contamination: float | str = "auto"

    def _count_drawn(self, n_rows: int) -> int:
        wanted: Any = self.max_samples
        if isinstance(wanted, str):
            return min(AUTO_ROWS, n_rows)
        if not isinstance(wanted, Integral):
            return max(int(wanted * n_rows), 1)
        if int(wanted) > n_rows:
            warn(f"max_samples is {wanted}, but X has only {n_rows} rows, so each tree takes all.")
        return min(int(wanted), n_rows)

    def _pool(self, weights: Floats, n_drawn: int) -> Array:
        """Rows come into it as often as their weights say."""
        earlier = self.earlier.record.trace.rows if self.earlier else None
        if earlier is not None and earlier[-1] < len(weights):  # or else `fit` refuses these rows
            return earlier
        (rows,), size = np.nonzero(weights), max(MIN_POOL, POOL_PER_DRAWN * n_drawn)
        if np.ptp(weights[rows]):
            counts = resample(draw_seed(self.random_state), weights[rows], size)
            return rows.repeat(counts.astype(np.intp)).astype(np.int32)
        if len(rows) > 2 * size:
            rows = rows[uniforms(draw_seed(self.random_state), len(rows)) < size / len(rows)]
        return rows.astype(np.int32)

    def recipe(self, examples: Examples) -> Recipe:
        assert isinstance(examples.target.task, Isolation)
        recipe = ForestTrainer.recipe(replace(self, max_samples=None), examples)
        n_drawn, n_offered = examples.target.task.n_drawn, recipe.rules.max_features
        depth = math.ceil(math.log2(max(n_drawn, 2)))
        return replace(
            recipe,
            rules=recipe.rules._replace(max_features=1, max_depth=depth),
            method="bootstrap" if self.bootstrap else "subsample",
            max_samples=n_drawn,
            subspace_size=n_offered if n_offered < examples.table.schema.n_features else None,
        )

    def fit(self, examples: Examples) -> Fitted:
        """The trees are trained on the pool, and the model knows that as its training rows."""
        table, weights = examples.table, examples.target.weights
        examples = examples._replace(table=table._replace(schema=marking_new_levels(table.schema)))
        task = Isolation(self._count_drawn(int(np.count_nonzero(weights))))
        pool = self._pool(weights, task.n_drawn)
        target = task.target(task.read(None, len(pool)), np.ones(len(pool)))
        examples = examples.take(pool)._replace(target=target)
        model, record = self.train(examples)
        rows = table.rows if weights.all() else table.rows.take(weights > 0)
        if not isinstance(self.contamination, str):
            task = replace(task, cut=float(np.quantile(model.predict(rows), self.contamination)))
        model = with_novelty(model, rows, float(expected_depth(task.n_drawn)) or 1.0)
        fitted = self.finish(Fitted(replace(model, task=task), record), examples)
        return fitted.noting(trace=Trace(rows=pool), repeats=None)
