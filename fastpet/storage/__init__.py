"""Save and load models as plain arrays and JSON. docs/format.md specifies the file."""

import json
from typing import Any

from .._estimators.base import Estimator
from .._model.migrations import FORMAT_VERSION
from .._warnings import warn
from ._container import Place, open_to_read, read_file, write_file
from ._encoding import Decoder, Encoder

__all__ = ["load", "save"]

# What interpreting a well-sealed file with senseless contents can raise.
_SENSELESS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(model: Any, path: Place) -> None:
    """Write a fitted model to a file. One that a path names is replaced whole or not at all.

    Parameters
    ----------
    model : fitted fastpet estimator
    path : str, path, or file that is open in binary mode
        An open file is used from where it stands, and is left open at the model's end.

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
    if getattr(model, "estimate", None) == "calibrated" and model._fitted.model.calibration is None:
        warn(
            "This model has estimate='calibrated' but no calibration, so once loaded it will not "
            "predict until calibrate is called or another estimate is set."
        )
    write_file(path, header, encoder.chunks)


def load(path: Place) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one. No code in it is run.

    Parameters
    ----------
    path : str, path, or file that is open in binary mode
        An open file is used from where it stands, and is left open at the model's end.

    Returns
    -------
    The fitted estimator.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or comes from a newer fastpet.
    """
    with open_to_read(path) as file:
        try:
            header, data, version = read_file(file)
            model = (decoder := Decoder(data, version)).value(header)
            if len(decoder.data) or (file is not path and file.read(1)):
                raise ValueError("it has bytes that belong to no array")
            if not isinstance(model, Estimator) or not model.__sklearn_is_fitted__():
                raise ValueError("it holds no fitted model")
        except _SENSELESS as error:
            why = error if type(error) is ValueError else f"its contents are not valid ({error!r})"
            name = getattr(file, "name", "the file")
            raise ValueError(f"Cannot load {name!r}: {str(why).rstrip('.')}.") from None
    return model
