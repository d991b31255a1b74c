"""Which rows are held out together. All held-out results go by this file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from .._engine.draws import permutation
from .._types import Array, Floats
from .copies import find_copies
from .fingerprints import fingerprint_rows
from .schema import Table

MAX_WEIGHT_SHARE = 0.01  # of one unit, among those that shape an answer
FREE_WEIGHT = 5  # times the median, up to which a weight is never cut


class Repeats(NamedTuple):
    n_rows: int  # that equal an earlier row, target and all
    n_copies: int = 0  # that were held out with an earlier row


@dataclass(frozen=True, eq=False)
class Validation:
    weights: Floats  # the rows'; one of weight zero is as good as absent
    groups: Array | None = None  # the user's
    copies: Array | None = None  # for each row, the first that it is a copy of

    @classmethod
    def of(
        cls, table: Table, y: Array, weights: Floats, groups: Array | None, n_threads: int = 1
    ) -> "Validation":
        """Look for copies."""
        (counted,) = np.nonzero(weights > 0)
        identifiers = [
            i for i, x in table.schema.categories.items() if x.is_identifier and x.levels
        ]
        hashes = fingerprint_rows(
            table.schema.without(identifiers).as_read(table.rows), n_threads
        ).hashes
        some = counted if len(counted) < len(weights) else slice(None)
        copies = find_copies(hashes[some], y[:, some])
        if copies is not None:
            of_counted, copies = counted[copies], np.arange(len(weights))
            copies[counted] = of_counted
        return cls(weights, groups, copies)

    @cached_property
    def units(self) -> Array | None:
        """A number that rows share if they are held out together. None if each is alone."""
        if self.copies is None:
            return self.groups
        if self.groups is None:
            is_first = self.copies == np.arange(len(self.copies))
            return (np.cumsum(is_first) - 1)[self.copies]
        twins = self.groups, self.groups[self.copies]
        graph = sp.coo_array((np.ones(len(self.groups)), twins), (self.groups.max() + 1,) * 2)
        joined: Array = connected_components(graph, directed=False)[1]
        return joined[self.groups]

    @cached_property
    def unit_of_rows(self) -> Array:
        return np.arange(len(self.weights)) if self.units is None else self.units

    @property
    def n_units(self) -> int:
        totals = self.weights if self.units is None else np.bincount(self.units, self.weights)
        return int(np.count_nonzero(totals))

    @property
    def n_copies(self) -> int:
        if self.copies is None:
            return 0
        return int(np.count_nonzero(self.copies != np.arange(len(self.copies))))

    def take(self, rows: Array) -> "Validation":
        units = None if self.units is None else np.unique(self.units[rows], return_inverse=True)[1]
        return Validation(self.weights[rows], units)

    def evidence(self) -> Floats:
        """The weights by which held-out rows shape an answer. However heavy a row is, it is one
        observation, so its weight is cut to a share that leaves the others their say."""
        is_light = self.weights.max() <= MAX_WEIGHT_SHARE * self.weights.sum()
        if self.copies is None and (is_light or not np.ptp(self.weights[self.weights > 0])):
            return self.weights
        copies = np.arange(len(self.weights)) if self.copies is None else self.copies
        totals = np.bincount(copies, self.weights, len(copies))
        present = totals[totals > 0]
        least, cap = FREE_WEIGHT * np.median(present), present.max()
        while (lower := max(MAX_WEIGHT_SHARE * np.minimum(present, cap).sum(), least)) < 0.99 * cap:
            cap = lower
        return self.weights * (cap / np.maximum(totals, cap))[copies]

    def _deal(self, marks_for: Callable[[int], Array], seed: int, labels: Array | None) -> Array:
        """Put the units in a random order, class by class if there are labels, and deal them
        their marks. Return each row's. A unit of weight zero has the first."""
        units, is_counted = self.units, self.weights > 0
        has_weight = is_counted if units is None else np.bincount(units, is_counted) > 0
        order = permutation(seed, int(np.count_nonzero(has_weight)))
        order = order if len(order) == len(has_weight) else np.flatnonzero(has_weight)[order]
        if labels is not None:
            sizes = np.bincount(labels, is_counted)
            counted = None if units is None else np.where(is_counted, units, len(has_weight))
            strata = rarest_classes(counted, len(has_weight) + 1, labels, sizes)
            order = order.take(np.argsort(strata.take(order), kind="stable"))
        marks = marks_for(len(order) + 1)  # one more, in case there is no unit
        of_units = np.full(len(has_weight), marks[0])
        of_units[order] = marks[:-1]
        return of_units if units is None else of_units[units]

    def folds(self, n_folds: int, seed: int, labels: Array | None = None) -> Array:
        """Each row's fold, at random. Given `labels`, every class is spread evenly."""
        return self._deal(lambda size: np.arange(size) % n_folds, seed, labels)

    def hold_out(self, share: float, seed: int, labels: Array | None = None) -> Array:
        """A mask of this share of the units, chosen likewise."""

        def evenly(size: int) -> Array:
            n_before = np.floor(np.arange(size + 1.0) * share + 0.5)
            return n_before[1:] > n_before[:-1]

        return self._deal(evenly, seed, labels)


def rarest_classes(units: Array | None, n_units: int, labels: Array, sizes: Array) -> Array:
    """For each unit, the rarest class among its rows, as a rank in the classes' `sizes`."""
    rarity = np.argsort(np.argsort(sizes, kind="stable")).astype(np.min_scalar_type(len(sizes)))
    if units is None:  # each row is its own
        return rarity.take(labels)
    rarest = np.full(n_units, len(sizes), rarity.dtype)
    np.minimum.at(rarest, units, rarity[labels])
    return rarest
