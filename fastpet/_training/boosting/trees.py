"""From the kernel's records, which speak of bins, to trees that split values."""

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
        records = np.frombuffer(b"".join(step.records.data for step in grown), RECORD)
        is_split = records["feature"] >= 0
        splits, n_splits = records[is_split], np.array([len(x.records) // 2 for x in grown])
        columns, gains = self.columns[splits["feature"]], splits["gain"].copy()
        tests, thresholds, recodings, pool = self._tests_of(splits, n_splits)
        values, weights = records["value"][~is_split], records["weight"][~is_split]
        trees, first = [], 0
        for number, (step, size) in enumerate(zip(grown, n_splits.tolist(), strict=True)):
            own, leaves = (
                slice(first, first + size),
                slice(first + number, first + number + size + 1),
            )
            shape = is_split[2 * first + number :][: 2 * size + 1]
            tree = Splits(pack(shape, tests[own], thresholds[own]))
            if number in recodings:
                tree = tree._replace(recodings=recodings[number], recoded=pool)
            if step.vectors is None:
                tallies = Tallies.of_numbers(tree.leaf_numbers, values[leaves], weights[leaves])
                tallies.classes[:] = step.score
            else:
                tallies = Tallies.of_rows(tree, step.vectors.T[~shape], weights[leaves])
            decreases = np.bincount(columns[own], gains[own])
            (used,) = (decreases > 0).nonzero()
            trees.append(Tree(tree, Vectors((tallies,)), used, decreases[used].astype(float), seed))
            first += size
        return trees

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
