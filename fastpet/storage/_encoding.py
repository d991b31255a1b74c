"""Estimators as JSON. What JSON lacks is an object with a "$type"; arrays lie in order outside."""

import inspect
import math
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import model_selection

from .._estimators.base import Estimator
from .._sklearn import own_output_container, set_output_container
from .._types import Array, State
from .._warnings import warn

SPLITTERS = (
    "GroupKFold",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)
PLAIN_DTYPE = re.compile(r"[<|]([biufSU][1-9]\d{0,6}|[mM]8\[\w{1,2}\])")


def _estimator_class(name: str) -> type[Estimator[Any]] | None:
    """A file names a class as users import it."""
    cls = vars(sys.modules["fastpet"]).get(name)
    return cls if isinstance(cls, type) and issubclass(cls, Estimator) else None


class Encoder:
    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def estimator(self, model: Any, where: str) -> State:
        name = type(model).__name__
        if type(model) is not _estimator_class(name):
            raise TypeError(
                f"A fastpet file cannot hold {where}, of type {type(model).__module__}.{name}. "
                "Use pickle or joblib for it."
            )
        model._check_parameters()
        parameters = model._saved_parameters()
        if by_hand := sorted(x for x in vars(model).keys() - parameters if x[0] != "_"):
            warn(f"The file cannot keep the attributes {by_hand}, set by hand. A pickle can.")
        fitted = model._state()
        return {
            "$type": "estimator",
            "class": name,
            "output": own_output_container(model),
            "parameters": {
                key: self.value(x, f"the parameter {key}") for key, x in parameters.items()
            },
            "fitted": self.value(fitted, "the fitted model's classes or members"),
        }

    def value(self, value: Any, where: str) -> Any:
        if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
            value = float(value) if isinstance(value, np.floating) else value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"$type": "float", "value": repr(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list | range | set):
            return [self.value(item, where) for item in value]
        if isinstance(value, tuple):
            return {"$type": "tuple", "items": self.value(list(value), where)}
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and key != "$type" for key in value):
                return {key: self.value(item, where) for key, item in value.items()}
            return {"$type": "mapping", "items": self.value(list(value.items()), where)}
        if isinstance(value, np.random.RandomState):
            if (name := value.get_state(legacy=False)["bit_generator"]) != "MT19937":
                raise TypeError(
                    f"A fastpet file cannot hold {where}, a RandomState on {name}. Set it to an "
                    "int, or use pickle or joblib."
                )
            return {"$type": "random", "state": self.value(value.get_state(), where)}
        if hasattr(value, "__array__"):
            return self._array(np.asarray(value), where)
        name = type(value).__name__
        if name in SPLITTERS and type(value) is getattr(model_selection, name):
            arguments = {
                key: getattr(value, key) for key in inspect.signature(type(value)).parameters
            }
            return {"$type": "splitter", "class": name, "arguments": self.value(arguments, where)}
        return self.estimator(
            value, f"{value!r:.60} in {where}" if not isinstance(value, Estimator) else where
        )

    def _array(self, array: Array, where: str) -> Any:
        if array.dtype.kind in "OT":
            return self.value(array.tolist(), where)
        array = array.astype(array.dtype.newbyteorder("<"), copy=False)
        self.chunks.append(array.tobytes())
        return {"$type": "array", "dtype": array.dtype.str, "shape": array.shape}


class Decoder:
    """Each array takes the next bytes, so a file cannot claim more memory than it has."""

    def __init__(self, data: memoryview, version: int) -> None:
        self.data, self.version = data, version

    def value(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return list(map(self.value, stored))
        if not isinstance(stored, dict):
            return stored
        fields = {key: self.value(item) for key, item in stored.items()}
        match fields.get("$type"):
            case None:
                return fields
            case "array":
                return self._array(fields["dtype"], fields["shape"])
            case "float":
                return float(fields["value"])
            case "tuple":
                return tuple(fields["items"])
            case "mapping":
                return dict(fields["items"])
            case "random":
                return _random_state(fields["state"])
            case "splitter" if fields["class"] in SPLITTERS:
                return getattr(model_selection, fields["class"])(**fields["arguments"])
            case "estimator" if cls := _estimator_class(fields["class"]):
                model = cls(**fields["parameters"])
                model._check_parameters()
                set_output_container(model, fields.get("output"))
                model._restore(fields["fitted"], self.version)
                return model
        raise ValueError("it holds a kind of object that this fastpet does not know")

    def _array(self, code: str, shape: list[int]) -> Array:
        if not PLAIN_DTYPE.fullmatch(code) or not all(type(n) is int and n >= 0 for n in shape):
            raise ValueError("it describes an array wrongly")
        dtype = np.dtype(code)
        size = math.prod(shape[:3]) * dtype.itemsize
        chunk, self.data = self.data[:size], self.data[size:]
        if len(chunk) < size:
            raise ValueError("an array runs past its end")
        return np.frombuffer(chunk, dtype).reshape(shape).astype(dtype.newbyteorder("="))


def _random_state(state: Any) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]) == 624:  # NumPy does not check the position
        raise ValueError("its random_state is not valid")
    random = np.random.RandomState()
    random.set_state(state)
    return random
