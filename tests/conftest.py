import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import make_classification, make_friedman1

from fastpet._engine import kernel_paths

os.environ.setdefault("MPLBACKEND", "agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("FASTPET_EXAMPLES", 40)),
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(params=kernel_paths())
def kernel_path(request, monkeypatch):
    monkeypatch.setenv("FASTPET_KERNEL", request.param)


@pytest.fixture
def stays_sparse(monkeypatch):
    """Small sparse tables would take the dense path."""
    monkeypatch.setattr("fastpet._training.table._is_better_dense", lambda X: False)


@pytest.fixture
def data():
    return make_classification(300, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)


@pytest.fixture
def regression_data():
    return make_friedman1(300, noise=1.0, random_state=0)


@pytest.fixture
def mixed():
    """A frame with every kind of split in it, and text labels."""
    random, n_rows = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {
            "age": random.normal(40, 12, n_rows).round(1),
            "visits": random.poisson(3, n_rows),
            "plan": random.choice(["basic", "plus", "pro", "trial"], n_rows),
            "town": random.choice([f"town {letter}" for letter in "abcdefghijklmn"], n_rows),
            "member": random.random(n_rows) < 0.4,
        }
    )
    score = (
        (frame.age - 40) / 12
        + 1.5 * frame.plan.isin(["basic", "pro"])
        + 2 * (frame.town == "town c")
        + random.normal(0, 0.7, n_rows)
    )
    for name in ("age", "plan", "town"):
        frame[name] = frame[name].mask(random.random(n_rows) < 0.1)
    return frame, np.array(["low", "mid", "top"])[np.digitize(score, [0.3, 1.5])]


@pytest.fixture
def uci():
    """Read a file of the data folder that docs/benchmarks.md describes."""

    def read(name):
        path = Path(os.environ.get("FASTPET_DATA", "no folder"), "uci", name)
        if not path.exists():
            pytest.skip(f"needs FASTPET_DATA to name a folder with uci/{name}")
        return pd.read_csv(path)

    return read


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
