"""A forest for the effect of a treatment."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Self

import numpy as np
from scipy.special import ndtri
from sklearn.utils import Tags

from .._data import vectors
from .._data.learning import learn_table
from .._data.schema import Table
from .._model.intervals import check_coverage
from .._model.record import Fitted
from .._recipes.causal.centring import CausalTrainer
from .._recipes.causal.effects import Effects, effects_and_errors
from .._recipes.causal.study import Estimate, Projection, Study, estimate_of
from .._recipes.causal.terms import terms_of
from .._types import Data, Floats, Rows
from .parameters import CAUSAL_PARAMETERS
from .regressor import Predictor


def _read_numbers(values: Data, n_rows: int, name: str) -> Floats:
    vector = vectors.read_vector(values, n_rows, name)
    if isinstance(vector[0], str):
        raise ValueError(
            f"{name} must hold numbers or booleans, not text such as {str(vector[0])!r}. For two "
            "arms, compare it with the treated arm's name."
        )
    return vectors.finite_numbers(vector, name)


def study_and_effects(fitted: Fitted) -> tuple[Study, Floats]:
    """The training rows, and their out-of-bag effects. A row that has none takes the mean."""
    assert isinstance(fitted.model.task, Effects)
    assert fitted.held_out is not None
    effects = fitted.held_out.predictions[:, 0]
    return fitted.model.task.study, np.nan_to_num(effects, nan=float(np.nanmean(effects)))


@dataclass(eq=False, repr=False, kw_only=True)
class CausalForest(Predictor):
    """A causal forest (Athey, Tibshirani and Wager, 2019): how a treatment's effect varies.

    `predict` gives a row's effect: the change in its outcome for one more unit of the treatment.
    That is causal only if X holds all that drives both the treatment and the outcome, and nothing
    that the treatment changes. Trees are honest: half of a tree's rows choose its splits, and the
    other half fill its leaves. A fitted forest keeps its training table, for its projections.

    Parameters
    ----------
    n_estimators : int from 4 to 1,000,000, default=1000
        The trees, which grow in pairs.
    max_samples : int >= 2, float in (0, 0.5] or None, default=None
        The rows, or groups, that each tree draws from its pair's half; a float is a share of all.
        None takes that whole half, up to 100,000.
    min_samples_leaf : int >= 1, default=5
        A split must leave the weight of so many rows on each side, both of those that have more of
        the treatment than expected and of those that have less.
    max_features : 'auto', int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default='auto'
        How many features a node draws; a float is a share, None is all, and 'auto' is their square
        root plus 20.
    max_depth, categorical_features, exact, n_jobs, verbose, random_state
        As for `RandomForestRegressor`.

    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_rows,)
        Each training row's effect, from the trees that never drew it.
    propensity_ : ndarray of shape (n_rows,)
        Each training row's expected treatment: for one of 0 or 1, its chance of being treated.
    oob_score_ : float
        The share of the squared error under one common effect that the rows' own effects remove.
    feature_importances_, n_features_in_, feature_names_in_, is_categorical_, categories_
    """

    n_estimators: int = field(default=1000, kw_only=False)
    max_samples: float | None = None
    min_samples_leaf: int = 5
    max_features: float | str | None = "auto"
    max_depth: int | None = None
    exact: bool = False
    n_jobs: int | None = None
    verbose: int = 0

    _accepted = CAUSAL_PARAMETERS
    _takes_several_outputs = False
    _task_class = Effects

    def _trainer(self) -> CausalTrainer:
        return self._configure(
            CausalTrainer, criterion="effect", estimation_set="honest", oob_score=True
        )

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        treatment: Data = None,
        propensity: Data = None,
    ) -> Self:
        """Centre the outcome and the treatment by held-out predictions, and grow the trees.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            What was known of each row before its treatment.
        y : array-like of shape (n_rows,)
            The outcome, as numbers or booleans.
        sample_weight : array-like of shape (n_rows,), optional
        groups : array-like of shape (n_rows,), optional
            Clusters of rows that are not independent. Draws and standard errors go by them.
        treatment : array-like of shape (n_rows,)
            Booleans, or numbers such as a dose.
        propensity : float or array-like of shape (n_rows,), optional
            Where the design fixed it: the chance of the higher of two treatments, or else the
            expected dose. By default it is learned from X.

        Returns
        -------
        self
        """
        self._check_parameters()
        trainer = self._trainer()
        if treatment is None:
            raise ValueError("A CausalForest needs each row's treatment: fit(X, y, treatment=...).")
        fixed = propensity if isinstance(propensity, Real) else None
        *given, treatment, propensity = trainer.gather(
            X, y, sample_weight, groups, treatment, propensity if fixed is None else None
        )
        examples = trainer.read(*given)
        n_rows = examples.table.rows.size
        propensity = propensity if fixed is None else np.full(n_rows, fixed)
        if propensity is not None:
            propensity = _read_numbers(propensity, n_rows, "propensity")
        treatments = _read_numbers(treatment, n_rows, "treatment")
        self._learned = trainer.fit(trainer.centred(examples, treatments, propensity))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def predict_interval(self, X: Data, coverage: float = 0.95) -> Floats:
        """A confidence interval for the effect on rows like each of these.

        It shows how the estimate would vary over samples. It leaves out the forest's bias, so where
        the effect peaks or jumps, it holds the truth less often than it says.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        coverage : float in (0, 1), default=0.95

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        check_coverage(coverage)
        found = effects_and_errors(self._model(), X)
        return found[:, :1] + ndtri((1 + coverage) / 2) * found[:, 1:] * np.array([-1, 1])

    def average_effect(self, target: str = "all", subset: Data = None) -> Estimate:
        """Estimate the mean effect on the training rows, in a doubly robust way.

        Parameters
        ----------
        target : {'all', 'treated', 'control', 'overlap'}, default='all'
            The rows to average over. 'overlap' weighs each by how much its treatment could have
            differed, and serves where some rows had hardly any choice.
        subset : array-like of booleans or of row numbers, optional
            Of the training rows, by position. Choose it by their columns, not by their outcomes.

        Returns
        -------
        evaluation.Estimate
        """
        study, effects = study_and_effects(self._fitted)
        is_chosen = np.full(len(effects), subset is None)
        if subset is not None:
            rows = np.asarray(subset)
            is_mask = rows.dtype == bool and rows.shape == effects.shape
            are_numbers = rows.dtype.kind in "iu" and ((rows >= 0) & (rows < len(effects))).all()
            if not (is_mask or (are_numbers and len(np.unique(rows)) == len(rows))):
                raise ValueError(
                    f"subset must be a boolean for each of the {len(effects):,} training rows, "
                    "with none missing, or distinct row numbers."
                )
            is_chosen[rows] = True
        return study.average(effects, is_chosen, target)

    def best_linear_projection(self, columns: Data = None) -> Projection:
        """Fit a line through the effects, with standard errors that are valid for any true shape.

        Parameters
        ----------
        columns : list of names or indices, or a table with a row for each training row, optional
            By default, all of X that varies. A category's levels are compared with its first.

        Returns
        -------
        evaluation.Projection
        """
        study, effects = study_and_effects(self._fitted)
        table = Table(self._schema, Rows(study.X, True))
        if np.ndim(columns) == 1 and len(columns) == len(effects) > self.n_features_in_:
            columns = columns.to_frame() if hasattr(columns, "to_frame") else np.c_[columns]
        if np.ndim(columns) == 2:
            table, columns = learn_table(columns, "from_dtype"), None
        if table.rows.size != len(effects):
            raise ValueError(f"columns needs a row for each of the {len(effects):,} training rows.")
        if columns is None:
            terms = terms_of(table, list(range(table.schema.n_features)))
            terms = {name: x for name, x in terms.items() if np.ptp(x) or name == "intercept"}
        else:
            columns = [columns] if np.isscalar(columns) else columns
            indices = [table.schema.index_of(x, "columns") for x in columns]
            if unread := [
                table.schema.name_of(x) for x in indices if not self._fitted.model.is_read[x]
            ]:
                raise ValueError(f"No tree reads {unread}, so it was not kept. Pass its table.")
            terms = terms_of(table, indices)
        scores, _, noise = study.scores(effects, study.weights)
        found = study.regress(scores, np.column_stack(list(terms.values())), noise)
        return Projection({name: estimate_of(*x) for name, x in zip(terms, found, strict=True)})

    def test_heterogeneity(self) -> Estimate:
        """Test whether the out-of-bag effects vary as the true ones do.

        Returns
        -------
        evaluation.Estimate
            Of the true effect's slope on the predicted one, which is 1 at best. A small `p_value`,
            which is one-sided, says that the effect varies, and that the forest has found how.
        """
        study, effects = study_and_effects(self._fitted)
        return study.heterogeneity(effects)

    @property
    def propensity_(self) -> Floats:
        return study_and_effects(self._fitted)[0].expected.copy()
