"""Save and load models as plain arrays and JSON. docs/format.md specifies the file."""

import json
import os
from typing import Any

from .._estimators.base import Estimator
from .._estimators.versions import FORMAT_VERSION
from .._warnings import warn
from ._container import read_file, write_file
from ._encoding import Decoder, Encoder

__all__ = ["load", "save"]

# What interpreting a well-sealed file with senseless contents can raise.
_SENSELESS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file, which is replaced whole or not at all.

    Parameters
    ----------
    model : fitted fastpet estimator
    path : str or path

    Raises
    ------
    TypeError
        Naming what the file cannot hold, such as another library's estimator or a function.
    """
    encoder = Encoder()
    header = encoder.estimator(model, "the model")
    model._fitted  # noqa: B018 - raises if it is not fitted
    try:  # whatever saves must load
        Decoder(memoryview(b"".join(encoder.chunks)), FORMAT_VERSION).value(
            json.loads(json.dumps(header))
        )
    except _SENSELESS as error:
        raise TypeError(
            f"A fastpet file cannot hold this model, as {error}. Use pickle or joblib."
        ) from None
    if getattr(model, "estimate", None) == "calibrated" and not model._fitted.forest.is_calibrated:
        warn(
            "This model has estimate='calibrated' but no calibration, so once loaded it will not "
            "predict until calibrate is called or another estimate is set."
        )
    write_file(path, header, encoder.chunks)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one. No code in it is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    The fitted estimator.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or comes from a newer fastpet.
    """
    path = os.fspath(path)
    try:
        header, data, version = read_file(path)
        model = (decoder := Decoder(data, version)).value(header)
        if len(decoder.data):
            raise ValueError("it has bytes that belong to no array")
        if not isinstance(model, Estimator) or not model.__sklearn_is_fitted__():
            raise ValueError("it holds no fitted model")
    except _SENSELESS as error:
        why = error if type(error) is ValueError else f"its contents are not valid ({error!r})"
        raise ValueError(f"Cannot load {path!r}: {str(why).rstrip('.')}.") from None
    return model
