"""What every estimator shares: its fitted state, and how that is pickled."""

import copy
import operator
import pkgutil
from typing import Any, ClassVar, Generic, NamedTuple, Self, SupportsIndex, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .._data.schema import Schema
from .._model.migrations import FORMAT_VERSION, check_version, upgrade
from .._types import Array, State
from .parameters import PARAMETERS, Accepted

Learned = TypeVar("Learned")


class _PublicName(NamedTuple):
    """Pickles a class by the name that users import, so that it can move inside the package."""

    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"fastpet:{self.name}",)


class Estimator(BaseEstimator, Generic[Learned]):
    """A subclass is a dataclass of its parameters. It keeps all that it learns in one value, and
    pickles that through its versioned state."""

    _learned: Learned
    _accepted: ClassVar[Accepted] = PARAMETERS

    @property
    def _fitted(self) -> Learned:
        try:
            return self._learned
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted, so it has nothing to give. Call fit."
            ) from None

    @property
    def _schema(self) -> Schema:
        return self._fitted.schema  # type: ignore[attr-defined]

    def _saved_parameters(self) -> dict[str, Any]:
        parameters: dict[str, Any] = self.get_params(deep=False)
        return parameters

    def _state(self) -> State | None:
        return self._to_state(self._learned) if self.__sklearn_is_fitted__() else None

    def _to_state(self, learned: Learned) -> State:
        raise NotImplementedError

    def _from_state(self, state: State) -> Learned:
        raise NotImplementedError

    def _restore(self, state: State | None, version: int) -> None:
        if state is not None:
            self._learned = self._from_state(upgrade(state, version))

    def _check_value(self, name: str, value: Any) -> None:
        checks = self._accepted[name]
        if not any(check.passes(value) for check in checks):
            allowed = " or ".join(check.words for check in checks)
            raise ValueError(
                f"The {name!r} parameter of {type(self).__name__} must be {allowed}, not {value!r}."
            )

    def _check_parameters(self) -> None:
        for name, value in self.get_params(deep=False).items():
            if name in self._accepted:  # a subclass may add its own
                self._check_value(name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learned")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if not type(self).__module__.startswith("fastpet."):
            return super().__reduce_ex__(protocol)
        return operator.call, (_PublicName(type(self).__name__),), self.__getstate__()

    def __getstate__(self) -> State:
        attributes = {name: x for name, x in vars(self).items() if name != "_learned"}
        return {
            "format_version": FORMAT_VERSION,
            "attributes": attributes,
            "fitted": self._state(),
        }

    def __setstate__(self, state: State) -> None:
        check_version(state.get("format_version"))
        self._restore(state["fitted"], state["format_version"])
        self.__dict__.update(state["attributes"])

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))  # the fitted state never changes, so it can be shared
        return twin

    def _with(self, fitted: Learned) -> Self:
        twin = copy.copy(self)
        twin._learned = fitted
        return twin

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return int(self._schema.n_features)

    @property
    def feature_names_in_(self) -> Array:
        """The names of those columns, if they had names."""
        if self._schema.names is None:
            raise AttributeError("feature_names_in_ is set only by a fit on named columns.")
        return np.array(self._schema.names, object)
