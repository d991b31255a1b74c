"""Settings that scikit-learn keeps for us."""

from typing import Any

import scipy.sparse as sp
from sklearn import get_config


def own_output_container(estimator: Any) -> str | None:
    """As `set_output` left it, in the attribute that `clone` carries over."""
    container: str | None = getattr(estimator, "_sklearn_output_config", {}).get("transform")
    return container


def output_container(estimator: Any) -> Any:
    return own_output_container(estimator) or str(get_config()["transform_output"])


def set_output_container(estimator: Any, container: str | None) -> None:
    if container not in (None, "default", "pandas", "polars"):
        raise ValueError(f"transform must be 'default', 'pandas' or 'polars', not {container!r}.")
    if container:
        estimator._sklearn_output_config = {"transform": container}


def as_configured(matrix: Any) -> Any:
    """A sparse matrix, or an array if scikit-learn's `sparse_interface` asks for that."""
    return sp.csr_array(matrix) if get_config().get("sparse_interface") == "sparray" else matrix
