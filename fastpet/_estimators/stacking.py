"""Stacking: a final model on the held-out probabilities of several members."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import Bunch
from sklearn.utils.validation import has_fit_parameter

from .._data.batches import in_memory
from .._data.labels import accuracy
from .._data.schema import Schema
from .._data.sources import open_source
from .._model.bags import draw_seed, tree_seeds
from .._recipes.any_classifier import LabelledTable, in_columns
from .._recipes.stack import FittedStack, LaterFinal, Logistic
from .._recipes.time.forward import THRICE, forward
from .._recipes.time.timeline import Timeline
from .._threads import Cancel, local_threads, map_in_threads
from .._types import Array, Data, Floats, Seed, State
from .access import leaves_rows_out
from .base import Estimator
from .extra_trees import ExtraTreesClassifier
from .random_forests import RandomForestClassifier
from .randomised import ObliqueForestClassifier

DEFAULT_FOLDS = 5


@dataclass(eq=False, repr=False, kw_only=True)
class StackingClassifier(ClassifierMixin, Estimator[FittedStack]):
    """Stacking (Wolpert, 1992): a final model learns from the members' held-out probabilities.

    Members may be any library's classifiers, and each gets the table as it was given. Their
    parameters can be set as `name__parameter`. One with no seed gets one from `random_state`.

    Parameters
    ----------
    estimators : list of (name, classifier) or None, default=None
        The members, each with `predict_proba`. None takes a random forest, bootstrapped extra trees
        and an oblique forest.
    final_estimator : classifier with predict_proba, or None, default=None
        The model that combines the members' probabilities. None takes a logistic regression.
    cv : 'oob', int >= 2, splitter, list of splits or None, default=None
        How rows are held out from the members. 'oob' uses out-of-bag rows and refits nothing. None
        does so for each member that can, and uses five folds for the others.
    time_column, n_jobs, random_state
        As for `RandomForestClassifier`.

    Attributes
    ----------
    estimators_, named_estimators_
        The members, fitted on all rows.
    final_estimator_
        By default, a logistic regression's `coef_` and `intercept_`, with a row for each class.
    classes_, n_classes_, n_features_in_, feature_names_in_, n_outputs_
    """

    estimators: Any = field(default=None, kw_only=False)
    final_estimator: Any = field(default=None, kw_only=False)
    cv: Any = None
    time_column: Any = "auto"
    n_jobs: int | None = None
    random_state: Seed = None

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def _named(self) -> dict[str, Any]:
        """The members as given; none if `estimators` is malformed, which `fit` reports."""
        try:
            return dict(self.estimators)
        except (TypeError, ValueError):
            return {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; with `deep`, also each member and its own."""
        parameters: dict[str, Any] = super().get_params(deep)
        for name, member in self._named().items() if deep else ():
            inner = member.get_params() if hasattr(member, "get_params") else {}
            parameters |= {name: member, **{f"{name}__{key}": x for key, x in inner.items()}}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. A member's name replaces it, and `name__parameter` reaches into it."""
        self.estimators = parameters.pop("estimators", self.estimators)
        if parameters.keys() & self._named():
            self.estimators = [(name, parameters.pop(name, old)) for name, old in self.estimators]
        super().set_params(**parameters)
        return self

    def _members(self, is_weighted: bool) -> dict[str, Any]:
        if self.estimators is None:
            return {
                "forest": RandomForestClassifier(n_jobs=self.n_jobs),
                "extra_trees": ExtraTreesClassifier(bootstrap=True, n_jobs=self.n_jobs),
                "oblique": ObliqueForestClassifier(n_jobs=self.n_jobs),
            }
        members = self._named()
        if len(members) != len(self.estimators):
            raise ValueError("estimators must be a list of (name, classifier), with no name twice.")
        for name, member in members.items():
            if not isinstance(name, str) or "__" in name or name in self.get_params(deep=False):
                raise ValueError(
                    f"The name {name!r} must be text, with no '__', and no parameter's."
                )
            if not hasattr(member, "predict_proba"):
                raise ValueError(f"The member {name!r} has no predict_proba.")
            if is_weighted and not (
                has_fit_parameter(member, "sample_weight")
                or get_config()["enable_metadata_routing"]
            ):
                raise ValueError(f"The member {name!r} does not take sample_weight.")
        return members

    def _fit_member(
        self, name: str, member: Any, table: LabelledTable, splits: list[tuple[Array, Array]]
    ) -> tuple[Any, Floats]:
        """The member fitted on all rows, and its held-out probabilities; NaN where it has none."""
        if (
            (self.cv is None or isinstance(self.cv, str))
            and "oob_score" in member.get_params()
            and leaves_rows_out(member)
            and (table.groups is None or has_fit_parameter(member, "groups"))
        ):
            fitted = table.fit(member.set_params(oob_score=True))
            held_out = fitted.oob_decision_function_
            return fitted, np.where(held_out.any(axis=1, keepdims=True), held_out, np.nan)
        if isinstance(self.cv, str):
            raise ValueError(
                f"cv='oob' needs out-of-bag predictions, and the member {name!r} has none that it "
                "can use. Give it bootstrap=True, or use cv=None or a splitter."
            )

        config = get_config()  # scikit-learn keeps it for each thread

        def in_a_thread(split: tuple[Array, Array], _: Cancel | None) -> Floats:
            with config_context(**config):
                return table.predict(member, *split)

        folds = map_in_threads(in_a_thread, splits, local_threads(self.n_jobs))
        tested = np.concatenate([test for _, test in splits])
        sums = np.zeros((table.n_rows, len(table.classes)))
        np.add.at(sums, tested, np.concatenate(folds))
        with np.errstate(invalid="ignore"):
            return table.fit(member), sums / np.bincount(tested, minlength=len(sums))[:, np.newaxis]

    def _fit_later(
        self,
        members: list[Any],
        table: LabelledTable,
        seed: int,
        schema: Schema,
        timeline: Timeline,
    ) -> LaterFinal:
        def predict(known: Array, following: Array) -> Floats:
            return np.hstack([table.predict(member, known, following) for member in members])

        trials = forward(timeline, table.validation, THRICE, predict)
        inputs = np.full((table.n_rows, len(members) * len(table.classes)), np.nan)
        inputs[trials.rows] = np.vstack(trials.results)
        final = self._fit_final(inputs, table, seed)
        return LaterFinal(final, timeline.column, schema.only(timeline.column), timeline.clock.end)

    def _fit_final(self, inputs: Floats, table: LabelledTable, seed: int) -> Any:
        evidence = table.validation.evidence()
        usable = ~np.isnan(inputs).any(axis=1) & (table.weights is None or table.weights > 0)
        if not usable.any():
            raise ValueError("No sample was held out from every member. Use more rows or trees.")
        inputs, labels = inputs[usable], table.labels[usable]
        weights = None if table.weights is None else evidence[usable]
        if self.final_estimator is None:
            return Logistic.fit(inputs, labels, weights, len(table.classes))
        finals = LabelledTable(inputs, table.classes[labels], weights, None)
        return finals.fit(_seeded(self.final_estimator, seed))

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Fit the members and the final model. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            For the members and the final model.
        groups : array-like of shape (n_rows,), optional
            Rows that are held out together.

        Returns
        -------
        self
        """
        self._check_parameters()
        members = self._members(sample_weight is not None)
        table = LabelledTable(*in_memory(X, y, sample_weight, groups))
        timing = table.validate(self.time_column)
        seed, *seeds = tree_seeds(draw_seed(self.random_state), len(members) + 1)
        cv = DEFAULT_FOLDS if self.cv is None or isinstance(self.cv, str) else self.cv
        splits = list(table.splits(cv, seed))
        fitted, held_out = {}, {}
        seeded = list(map(_seeded, members.values(), seeds))
        for name, member in zip(members, seeded, strict=True):
            fitted[name], held_out[name] = self._fit_member(name, clone(member), table, splits)
        later = timing and self._fit_later(seeded, table, seed, *timing)
        final = self._fit_final(np.hstack(list(held_out.values())), table, seed)
        schema = Schema(table.source.shape[1], table.source.names, "float64", {})
        self._learned = FittedStack(schema, table.classes, fitted, final, later)
        return self

    def _to_state(self, learned: FittedStack) -> State:
        return learned.to_state()

    def _from_state(self, state: State) -> FittedStack:
        return FittedStack.from_state(state)

    def predict_proba(self, X: Data) -> Floats:
        """Estimate each class's probability.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`.
        """
        stack = self._fitted
        if isinstance(X, list | tuple) and not X:
            return np.empty((0, len(stack.classes)))
        source = open_source(X)
        if stack.schema.names and any(isinstance(name, str) for name in source.headings):
            source = stack.schema.in_training_order(source, type(self).__name__)
            X = source.take_columns(list(range(source.shape[1])))
        if not source.shape[0]:  # other libraries' members refuse that
            return np.empty((0, len(stack.classes)))
        inputs = np.hstack([member.predict_proba(X) for member in stack.members.values()])

        def combined(final: Any) -> Floats:
            known = getattr(final, "classes_", stack.classes)
            return in_columns(final.predict_proba(inputs), known, stack.classes)

        if stack.later is None:
            return combined(stack.final)
        is_later = stack.later.covers(source)[:, np.newaxis]
        return np.where(is_later, combined(stack.later.final), combined(stack.final))

    def predict_log_proba(self, X: Data) -> Floats:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Data) -> Array:
        """The first class with the highest `predict_proba`."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The weighted share of the rows for which `predict` is right."""
        return accuracy(y, self.predict(X), sample_weight)

    @property
    def classes_(self) -> Array:
        return self._fitted.classes

    @property
    def n_outputs_(self) -> int:
        return self.classes_.ndim

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    @property
    def estimators_(self) -> list[Any]:
        return list(self._fitted.members.values())

    @property
    def named_estimators_(self) -> Bunch:
        return Bunch(**self._fitted.members)

    @property
    def final_estimator_(self) -> Any:
        return self._fitted.final


def _seeded(estimator: Any, seed: int) -> Any:
    twin = clone(estimator)
    if twin.get_params().get("random_state", 0) is None:
        twin.set_params(random_state=seed % 2**31)
    return twin
