"""From the kernel's records, which speak of bins, to trees that split values."""

import numpy as np

from ..._data.schema import Schema
from ..._engine import BY_LEVEL, BY_SUBSET, NUMERIC
from ..._engine.booster.kernel import RECORD
from ..._engine.nodes import RECODING, pack
from ..._model.leaves import Vectors
from ..._model.splits import Splits
from ..._model.tallies import Tallies
from ..._model.tree import Tree
from ..._types import Array
from .bins import MAX_BINS, BinnedTable


class TreeWriter:
    def __init__(self, table: BinnedTable, schema: Schema) -> None:
        sources, self.schema = table.sources, schema
        self.columns = table.features["column"].astype(np.intp)
        self.thresholds = np.full((len(sources), MAX_BINS + 1), np.inf)
        for row, source in zip(self.thresholds, sources, strict=True):
            row[: len(source.edges)] = source.edges
        kinds = schema.kinds[self.columns]
        self.takes_subsets = kinds == BY_SUBSET
        self.is_recoded = kinds == BY_LEVEL

        # The trees share one pool of tables: the orders of levels, and then each subset of many.
        tables = [np.empty(0) if x.recoding is None else x.recoding for x in sources]
        self.tables = [np.concatenate([[], *tables]).astype(np.float32)]
        self.size = len(self.tables[0])
        self.recodings = np.zeros(len(sources), RECODING)
        self.recodings["column"], self.recodings["kind"] = self.columns, NUMERIC
        self.recodings["size"] = list(map(len, tables))
        self.recodings["start"] = np.cumsum(self.recodings["size"]) - self.recodings["size"]

    def write_all(self, rounds: list[list[Array]], seed: int) -> list[Tree]:
        trees = [self.write(x, score, seed) for some in rounds for score, x in enumerate(some)]
        pool = np.concatenate(self.tables)
        return [
            x._replace(splits=x.splits._replace(recoded=pool)) if len(x.splits.recodings) else x
            for x in trees
        ]

    def write(self, records: Array, score: int, seed: int) -> Tree:
        """Its leaves add to one of the scores."""
        is_split = records["feature"] >= 0
        splits, leaves = records[is_split], records[~is_split]
        shape = self._splits_of(splits, is_split)
        starts, is_own = np.arange(len(leaves) + 1, dtype=np.int32), np.ones(len(leaves), bool)
        classes = np.full(len(leaves), score, np.int32)
        values, weights = leaves["value"].copy(), leaves["weight"].copy()
        tallies = Tallies(shape.leaf_numbers, starts, classes, values, weights, is_own)
        decreases = np.bincount(self.columns[splits["feature"]], splits["gain"])
        (used,) = np.nonzero(decreases > 0)
        return Tree(shape, Vectors((tallies,)), used, decreases[used], seed)

    def write_nothing(self, seed: int) -> Tree:
        """A lone leaf that adds zero, for a model before its first round."""
        record = np.zeros(1, RECORD)
        record["feature"], record["weight"] = -1, 1
        return self.write(record, 0, seed)

    def _splits_of(self, splits: Array, is_split: Array) -> Splits:
        sources = splits["feature"]
        features, thresholds = self.columns[sources], self.thresholds[sources, splits["last_bin"]]
        if (takes_subset := self.takes_subsets[sources]).any():
            bits = splits["is_left"][takes_subset, :2] @ np.array([1, 256])
            thresholds[takes_subset] = bits % (1 << self.schema.n_levels[features[takes_subset]])
        shape = Splits(np.empty(0))
        if len(recoded := np.flatnonzero(self.is_recoded[sources])):
            shape, numbers = self._recodings_of(splits[recoded])
            features[recoded] = self.schema.n_features + numbers
            thresholds[recoded[self.recodings["size"][sources[recoded]] == 0]] = 0.5
        tests = (2 * features + splits["missing_right"]).astype(np.uint32)
        return shape._replace(nodes=pack(is_split, tests, thresholds))

    def _recodings_of(self, splits: Array) -> tuple[Splits, Array]:
        """And each split's number among them."""
        sources = splits["feature"]
        is_subset = self.recodings["size"][sources] == 0
        keys = np.where(is_subset, -1 - np.arange(len(splits)), sources)
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        recodings = self.recodings[sources[firsts]]
        for place in np.flatnonzero(is_subset[firsts]):
            n_levels = self.schema.n_levels[recodings["column"][place]]
            is_left = np.unpackbits(splits["is_left"][firsts[place]], bitorder="little")
            self.tables.append(np.append(1 - is_left[:n_levels], np.nan).astype(np.float32))
            recodings["start"][place], recodings["size"][place] = self.size, n_levels + 1
            self.size += n_levels + 1
        return Splits(np.empty(0), recodings=recodings), numbers
