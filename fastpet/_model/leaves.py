"""What one tree's leaves keep: counts of classes, vectors of numbers, or their rows' targets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from .._engine.averaging import Averager
from .._engine.counting import Counter
from .._engine.filling import Filler
from .._engine.leaf_estimates import Addition
from .._printing import printable
from .._types import Array, Floats, State
from .own_labels import LeftOut, removals
from .readouts import FREQUENCY, MEAN, Readout, Vote
from .splits import Splits
from .state.arrays import require
from .state.tallies import notes_from_state, notes_to_state, tallies_from_state, tallies_to_state
from .tallies import Labels, Tallies, count_leaves


@dataclass(frozen=True, eq=False)
class Leaves(ABC):
    tallies: tuple[Tallies, ...]  # for each output
    sizes: Array | None = None  # the rows in each leaf; None if each row weighs 1

    name: ClassVar[str]  # in saved models
    readout: ClassVar[Readout]  # unless another is asked for

    @abstractmethod
    def additions(
        self, splits: Splits, left_out: LeftOut, readout: Readout, weight: float
    ) -> list[list[Addition]]:
        """For each output, the predictions of rows that the tree never drew, without their own
        targets."""

    @abstractmethod
    def describe(self, held: Array, predicted: sp.csr_array, names: Any, digits: int) -> str:
        """Some tallies together, in words. `names` are those of the columns."""

    @classmethod
    def to_state(cls, splits: list[Splits], leaves: Sequence[Self]) -> State:
        """Of all of a forest's trees."""
        by_output = zip(*(x.tallies for x in leaves), strict=True)
        return {
            "name": cls.name,
            "outputs": [tallies_to_state(splits, tallies) for tallies in by_output],
            "sizes": notes_to_state([x.sizes for x in leaves]),
        }

    @classmethod
    @abstractmethod
    def from_state(cls, state: State, splits: list[Splits], widths: list[int]) -> list[Self]: ...


def _read_tallies(
    state: State, splits: list[Splits], widths: list[int], are_counts: bool
) -> list[tuple[Tallies, ...]]:
    pairs = zip(state["outputs"], widths, strict=True)
    by_output = [tallies_from_state(x, splits, width, are_counts) for x, width in pairs]
    return list(zip(*by_output, strict=True))


def _for_each_leaf(state: State | None, splits: list[Splits]) -> list[Any]:
    return notes_from_state(state, [(tree.n_leaves,) for tree in splits])


class Filling(NamedTuple):
    """A kernel that the grower can run on each tree, and the way from its results to `Leaves`."""

    kernel: Filler
    leaves_of: Callable[[Splits], Leaves]


@dataclass(frozen=True, eq=False)
class Counts(Leaves):
    """The weight of each class."""

    name = "counts"
    readout = FREQUENCY

    @classmethod
    def of(
        cls, splits: Splits, leaves: Array, classes: Sequence[Labels], weights: Floats | None
    ) -> "Counts":
        first = cls.filling(classes[0], splits.n_nodes, weights is not None)
        first.kernel.run(splits.nodes, leaves, weights)
        filled = first.leaves_of(splits)
        others = (count_leaves(splits, leaves, labels, weights) for labels in classes[1:])
        return cls((*filled.tallies, *others), filled.sizes)

    @classmethod
    def filling(cls, labels: Labels, max_nodes: int, is_weighted: bool) -> Filling:
        kernel = Counter(*labels, max_nodes, is_weighted)
        return Filling(
            kernel,
            lambda splits: cls((Tallies(*kernel.tallies(splits.nodes)),), kernel.leaf_sizes()),
        )

    def additions(
        self, splits: Splits, left_out: LeftOut, readout: Readout, weight: float
    ) -> list[list[Addition]]:
        own = None if left_out.counted == "in_bag" else left_out.weights

        def of_output(tallies: Tallies, labels: Labels) -> Iterator[Addition]:
            mass = None if isinstance(readout, Vote) else readout.mass_for(labels.n_classes)
            for counts, rows, spans in removals(splits, tallies, labels, left_out):
                addition = Addition(counts, rows, left_out.leaves, left_out.groups, weight)
                yield addition.as_counts(labels.of_row, own, spans, mass)

        return list(map(list, map(of_output, self.tallies, left_out.classes)))

    def describe(self, held: Array, predicted: sp.csr_array, names: Any, digits: int) -> str:
        counts = self.tallies[0].as_sparse(len(names))[held].sum(axis=0)
        return ", ".join(
            f"{printable(names[k])}: {counts[k]:.{max(digits, 7)}g}" for k in np.flatnonzero(counts)
        )

    @classmethod
    def from_state(cls, state: State, splits: list[Splits], widths: list[int]) -> list[Self]:
        tallies = _read_tallies(state, splits, widths, are_counts=True)
        return list(map(cls, tallies, _for_each_leaf(state["sizes"], splits)))


@dataclass(frozen=True, eq=False)
class Vectors(Leaves):
    """One number for each output, such as a mean. Only `tree_` reads the two other fields."""

    losses: Floats | None = None  # each leaf's weight times its impurity
    of_splits: Floats | None = None  # each split's numbers and loss, where its leaves do not tell

    name = "vectors"
    readout = MEAN

    @classmethod
    def of_means(cls, splits: Splits, leaves: Array, values: Floats, weights: Floats) -> "Vectors":
        """`values` is outputs by rows."""
        averagers = (Averager(of_output, splits.n_nodes) for of_output in values)
        return cls._of_results([x.run(splits.nodes, leaves, weights).results() for x in averagers])

    @classmethod
    def filling(cls, values: Floats, max_nodes: int) -> Filling:
        kernel = Averager(values, max_nodes)
        return Filling(kernel, lambda splits: cls._of_results([kernel.results()]))

    @staticmethod
    def _of_results(found: list[tuple[Array, Floats, Floats, Array, Floats]]) -> "Vectors":
        of_node, means, totals, sizes, losses = found[0]
        first = Tallies.of_numbers(of_node, means, totals)
        others = (first._replace(amounts=means) for _, means, *_ in found[1:])
        if found[1:]:
            losses = sum((squares for *_, squares in found[1:]), losses) / len(found)
        return Vectors((first, *others), sizes, losses)

    def with_numbers(self, numbers: Any) -> Self:
        """`numbers` is outputs by leaves."""
        return replace(self, tallies=tuple(self.tallies[0]._replace(amounts=x) for x in numbers))

    def additions(
        self, splits: Splits, left_out: LeftOut, readout: Readout, weight: float
    ) -> list[list[Addition]]:
        places = left_out.rows, left_out.leaves, left_out.groups
        return [[Addition(tallies, *places, weight)] for tallies in self.tallies]

    def describe(self, held: Array, predicted: sp.csr_array, names: Any, digits: int) -> str:
        totals = self.tallies[0].totals[held]
        means = np.average(predicted.toarray(), axis=0, weights=totals)
        shown = [
            f"{printable(names[k])} {means[k]:.{max(digits, len(str(int(means[k]))))}g}"
            for k in np.unique(predicted.indices)
        ]
        return ", ".join([*shown, f"weight {totals.sum():g}"])

    @classmethod
    def to_state(cls, splits: list[Splits], leaves: Sequence[Self]) -> State:
        return super().to_state(splits, leaves) | {
            "losses": notes_to_state([x.losses for x in leaves]),
            "of_splits": notes_to_state([x.of_splits for x in leaves]),
        }

    @classmethod
    def from_state(cls, state: State, splits: list[Splits], widths: list[int]) -> list[Self]:
        shapes = [(tree.n_leaves - 1, len(widths) + 1) for tree in splits]
        fields = (
            _read_tallies(state, splits, widths, are_counts=False),
            _for_each_leaf(state["sizes"], splits),
            _for_each_leaf(state["losses"], splits),
            notes_from_state(state["of_splits"], shapes),
        )
        return list(map(cls, *fields))


@dataclass(frozen=True, eq=False)
class Members(Vectors):
    """Also the rows' own targets, as ranks among the task's, for quantiles and curves."""

    ranks: Tallies = None  # type: ignore[assignment]
    n_ranks: int = 0

    name = "members"

    @classmethod
    def beside(cls, vectors: Vectors, ranks: Tallies, n_ranks: int) -> "Members":
        return Members(vectors.tallies, vectors.sizes, vectors.losses, ranks=ranks, n_ranks=n_ranks)

    def reranked(self, new_ranks: Array, n_ranks: int) -> "Members":
        """Rank r becomes `new_ranks[r]`, which must keep their order."""
        classes = new_ranks[self.ranks.classes].astype(np.int32)
        return replace(self, ranks=self.ranks._replace(classes=classes), n_ranks=n_ranks)

    @classmethod
    def to_state(cls, splits: list[Splits], leaves: Sequence[Self]) -> State:
        ranks = tallies_to_state(splits, [x.ranks for x in leaves])
        return super().to_state(splits, leaves) | {"ranks": ranks, "n_ranks": leaves[0].n_ranks}

    @classmethod
    def from_state(cls, state: State, splits: list[Splits], widths: list[int]) -> list[Self]:
        n_ranks = state["n_ranks"]
        require(type(n_ranks) is int and 0 < n_ranks < 2**31, "members")
        ranks = tallies_from_state(state["ranks"], splits, n_ranks, are_counts=True)
        pairs = zip(super().from_state(state, splits, widths), ranks, strict=True)
        return [replace(leaves, ranks=x, n_ranks=n_ranks) for leaves, x in pairs]


LEAVES: dict[str, type[Leaves]] = {cls.name: cls for cls in (Counts, Vectors, Members)}
