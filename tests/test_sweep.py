"""A quick, seeded part of bench/sweep.py."""

import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("lightgbm")
pytest.importorskip("xgboost")
sys.path.append(str(Path(__file__).parents[1] / "bench"))
sweep = pytest.importorskip("sweep")


@pytest.fixture(autouse=True)
def untimed(monkeypatch):
    monkeypatch.setattr(sweep, "SLOWER", np.inf)
    monkeypatch.setattr(sweep, "MIN_TESTED", 1)


@pytest.mark.parametrize("make", sweep.GENERATED)
def test_models_that_learn_from_held_out_rows_pass(make):
    table = make(
        np.random.default_rng(1),
        {sweep.many_classes: 800, sweep.mostly_zeros: 6000, sweep.panel: 6000}.get(make, 2000),
    )
    assert (checks := sweep.Sweep(table)).has_signal
    assert checks.failures(lambda name: sweep.is_validated(name) or "Quantile" in name) == []


@pytest.mark.parametrize("make", [sweep.tiny_classes, sweep.long_tail])
def test_all_other_classifiers_and_regressors_pass(make):
    checks = sweep.Sweep(make(np.random.default_rng(1), 800))
    assert checks.has_signal
    assert checks.failures(lambda name: not sweep.is_validated(name)) == []


def test_the_estimators_with_targets_of_their_own_pass():
    assert sweep.other_failures(2000) == []


def test_the_boosters_other_jobs_pass():
    assert sweep.job_failures(2000) == []


def test_the_sweep_finds_a_booster_that_diverges(monkeypatch):
    monkeypatch.setattr("fastpet._tasks.objectives.ClassLogLoss.max_step", np.inf)
    monkeypatch.setattr("fastpet._tasks.objectives.ClassLogLoss.l2", 0)
    monkeypatch.setattr("fastpet._training.boosting.overfitting.GIVEN_BACK", np.inf)
    checks = sweep.Sweep(sweep.tiny_classes(np.random.default_rng(0), 5000))
    assert "against a constant" in checks.failures(lambda name: name.startswith("Hist"))[0]
