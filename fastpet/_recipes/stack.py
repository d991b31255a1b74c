"""What a fitted stack holds."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from .._data.schema import Schema
from .._data.sources import Source
from .._model.links import softmax
from .._model.state.arrays import read_reals, require
from .._tasks.classification import classes_from_state, classes_to_state
from .._types import Array, Floats, State


class Logistic(NamedTuple):
    """A fitted logistic regression as plain arrays, which a model file can hold."""

    coef_: Floats  # classes by inputs
    intercept_: Floats

    @classmethod
    def fit(cls, inputs: Floats, labels: Array, weights: Floats | None, n_classes: int) -> Self:
        seen = np.unique(labels)
        # So low an intercept gives probability zero to a class with no held-out row.
        model = cls(np.zeros((n_classes, inputs.shape[1])), np.full(n_classes, -1000.0))
        model.intercept_[seen] = 0
        if len(seen) > 1:
            if weights is not None:  # as shares of one, they would be swamped by the penalty
                weights = weights / min(weights.mean(), 1)
            fitted = LogisticRegression(max_iter=1000).fit(inputs, labels, sample_weight=weights)
            scored = seen[-len(fitted.coef_) :]  # of two classes, the second alone
            model.coef_[scored] = fitted.coef_
            model.intercept_[scored] = fitted.intercept_
        return model

    def predict_proba(self, inputs: Floats) -> Floats:
        # Unlike a matrix product, this adds in one order whatever the number of rows.
        return softmax((np.einsum("ni,ki->nk", inputs, self.coef_) + self.intercept_).T.copy())


class LaterFinal(NamedTuple):
    """The final model for rows past the end of training."""

    final: Any
    place: int  # of the time column
    schema: Schema  # of that column alone
    end: float

    def covers(self, source: Source) -> Array:
        times = self.schema.encode(source.take_columns([self.place])).X
        return np.asarray(times[:, 0] > self.end)


@dataclass(frozen=True, eq=False)
class FittedStack:
    schema: Schema  # the columns' names only; each member reads the table for itself
    classes: Array
    members: dict[str, Any]
    final: Any
    later: LaterFinal | None = None

    def __post_init__(self) -> None:
        self.classes.flags.writeable = False

    def to_state(self) -> State:
        def stored(final: Any) -> Any:
            return final._asdict() if isinstance(final, Logistic) else final

        later = self.later and self.later._replace(final=stored(self.later.final))
        return {
            "schema": self.schema.to_state(),
            "classes": classes_to_state(self.classes),
            "names": list(self.members),
            "members": list(self.members.values()),
            "final": stored(self.final),
            "later": later and later._asdict() | {"schema": later.schema.to_state()},
        }

    @classmethod
    def from_state(cls, state: State) -> "FittedStack":
        schema, classes = Schema.from_state(state["schema"]), classes_from_state(state["classes"])
        members = dict(zip(state["names"], state["members"], strict=True))
        agree = all(np.array_equal(member.classes_, classes) for member in members.values())
        require(members and agree, "members")

        def read(final: Any) -> Any:
            if not isinstance(final, dict):
                require(np.isin(final.classes_, classes).all(), "members")
                return final
            shape = len(classes), len(classes) * len(members)
            return Logistic(
                read_reals(final, "coef_", shape), read_reals(final, "intercept_", shape[:1])
            )

        if later := state["later"]:
            require(later["place"] in range(schema.n_features), "times")
            of_times = Schema.from_state(later["schema"])
            later = LaterFinal(read(later["final"]), later["place"], of_times, float(later["end"]))
        return cls(schema, classes, members, read(state["final"]), later)
