"""From the kernel's records, which speak of bins, to trees that split values."""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from ..._data.schema import Schema
from ..._engine import BY_LEVEL, BY_SUBSET, NUMERIC
from ..._engine.booster.baseline import RECORD
from ..._engine.nodes import RECODING, pack
from ..._model.leaves import Vectors
from ..._model.splits import Splits
from ..._model.tallies import Tallies
from ..._model.tree import Tree
from ..._types import Array, Floats
from .bins import BinnedTable


class Step(NamedTuple):
    """A tree as the kernel grew it."""

    records: Array
    score: int  # that it adds to
    vectors: Floats | None = None  # or else what it adds to all, as scores by nodes


def records_of(steps: list[Step]) -> Array:
    """End to end. NumPy would compare the fields of every array."""
    return np.frombuffer(b"".join(step.records.tobytes() for step in steps), RECORD)


def _spans(sizes: Array) -> list[slice]:
    ends = np.cumsum(sizes).tolist()
    return list(map(slice, [0, *ends], ends))


def _leaves_of(
    grown: list[Step], shapes: list[Splits], records: Array, n_splits: Array
) -> list[Vectors]:
    is_leaf, n_leaves = records["feature"] < 0, n_splits + 1
    values, weights = records["value"][is_leaf], records["weight"][is_leaf]
    earlier = (np.cumsum(n_leaves) - n_leaves).repeat(2 * n_splits + 1)
    numbers = ((np.cumsum(is_leaf) - 1 - earlier) * is_leaf).astype(np.int32)
    scores = np.array([step.score for step in grown], np.int32).repeat(n_leaves)
    starts, is_own = np.arange(n_leaves.max() + 1, dtype=np.int32), np.ones(len(values), bool)

    def leaves_of(step: Step, shape: Splits, nodes: slice, own: slice) -> Vectors:
        if step.vectors is not None:
            return Vectors((Tallies.of_rows(shape, step.vectors.T[is_leaf[nodes]], weights[own]),))
        of_leaves = scores[own], values[own], weights[own], is_own[own]
        return Vectors((Tallies(numbers[nodes], starts[: own.stop - own.start + 1], *of_leaves),))

    return list(map(leaves_of, grown, shapes, _spans(2 * n_splits + 1), _spans(n_leaves)))


class TreeWriter:
    """It works on all trees' records at once, as NumPy would take longer over each than it grew."""

    def __init__(self, table: BinnedTable, schema: Schema) -> None:
        sources, self.schema, self.features = table.sources, schema, table.features
        self.columns = table.features["column"].astype(np.intp)
        self.thresholds = np.full(int(table.features["n_bins"].sum()), np.inf)  # after each cell
        for first, source in zip(table.features["first_cell"].tolist(), sources, strict=True):
            self.thresholds[first : first + len(source.edges)] = source.edges
        self.kinds = schema.kinds[self.columns]

        # The trees share one pool of tables: the orders of levels, and then each subset of many.
        self.tables = [x.recoding for x in sources if x.recoding is not None]
        self.recodings = np.zeros(len(sources), RECODING)
        self.recodings["column"], self.recodings["kind"] = self.columns, NUMERIC
        self.recodings["size"] = [0 if x.recoding is None else len(x.recoding) for x in sources]
        self.recodings["start"] = np.cumsum(self.recodings["size"]) - self.recodings["size"]

    def write(self, grown: list[Step], seed: int) -> list[Tree]:
        if not grown:
            return []
        records, n_splits = records_of(grown), np.array([len(x.records) // 2 for x in grown])
        is_split = records["feature"] >= 0
        splits = records.take(np.flatnonzero(is_split))
        tests, thresholds, recodings, pool = self._tests_of(splits, n_splits)
        shapes = [
            Splits(pack(is_split[nodes], tests[own], thresholds[own]))
            for nodes, own in zip(_spans(2 * n_splits + 1), _spans(n_splits), strict=True)
        ]
        for number, of_tree in recodings.items():
            shapes[number] = shapes[number]._replace(recodings=of_tree, recoded=pool)
        leaves = _leaves_of(grown, shapes, records, n_splits)
        used, decreases = self._decreases_of(splits, n_splits)
        return list(map(Tree, shapes, leaves, used, decreases, repeat(seed)))

    def _decreases_of(self, splits: Array, n_splits: Array) -> tuple[list[Array], list[Floats]]:
        """Each tree's columns, and what their splits have gained."""
        owners, gains = np.arange(len(n_splits)).repeat(n_splits), splits["gain"]
        keys = (owners << 32 | self.columns[splits["feature"]])[gains > 0]
        keys, places = np.unique(keys, return_inverse=True)
        columns, totals = keys & 0xFFFFFFFF, np.bincount(places, gains[gains > 0]).astype(float)
        spans = _spans(np.bincount(keys >> 32, minlength=len(n_splits)))
        return [columns[own] for own in spans], [totals[own] for own in spans]

    def write_nothing(self, seed: int) -> Tree:
        """A lone leaf that adds zero, for a model before its first round."""
        record = np.zeros(1, RECORD)
        record["feature"], record["weight"] = -1, 1
        return self.write([Step(record, 0)], seed)[0]

    def _tests_of(
        self, splits: Array, n_splits: Array
    ) -> tuple[Array, Floats, dict[int, Array], Array]:
        """And their thresholds, each tree's recodings if it has any, and the pool of tables."""
        sources, n_levels = splits["feature"], self.schema.n_levels
        features = self.columns[sources]
        thresholds = self.thresholds[self.features["first_cell"][sources] + splits["last_bin"]]
        takes_subset = self.kinds[sources] == BY_SUBSET
        bits = splits["is_left"][takes_subset, :2] @ np.array([1, 256])
        thresholds[takes_subset] = bits % (1 << n_levels[features[takes_subset]])

        (recoded,) = np.nonzero(self.kinds[sources] == BY_LEVEL)
        wanted = self.recodings[sources[recoded]]
        is_subset = wanted["size"] == 0
        sizes = n_levels[wanted["column"][is_subset]] + 1
        sides = 1 - np.unpackbits(splits["is_left"][recoded[is_subset]], axis=1, bitorder="little")
        sides = sides.astype(np.float32)
        sides[np.arange(len(sizes)), sizes - 1] = np.nan
        subsets = sides[np.arange(sides.shape[1]) < sizes[:, np.newaxis]]
        pool = np.concatenate([*self.tables, subsets]).astype(np.float32)
        wanted["start"][is_subset] = len(pool) - len(subsets) + np.cumsum(sizes) - sizes
        wanted["size"][is_subset], thresholds[recoded[is_subset]] = sizes, 0.5

        # A tree lists each table that it uses once.
        owners = np.arange(len(n_splits)).repeat(n_splits)[recoded]
        _, firsts, numbers = np.unique(
            owners << 32 | wanted["start"], return_index=True, return_inverse=True
        )
        features[recoded] = (
            self.schema.n_features + numbers - np.searchsorted(owners[firsts], owners)
        )
        trees, starts = np.unique(owners[firsts], return_index=True)
        recodings = dict(zip(trees.tolist(), np.split(wanted[firsts], starts[1:]), strict=False))
        return (
            (2 * features + splits["missing_right"]).astype(np.uint32),
            thresholds,
            recodings,
            pool,
        )
