"""The small kernels, each against a plain way of doing the same."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import log_softmax
from twins import trees_of

import fastpet
from fastpet._engine.columns import lay_columns
from fastpet._engine.draws import permutation, uniforms
from fastpet._model.multinomial import Multinomial
from fastpet._training.boosting.bins import edges_of
from fastpet._training.growth import Plan, TreeBuilder

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(0, 3000))
def test_a_permutation_is_the_order_of_the_uniforms(seed, size):
    np.testing.assert_array_equal(permutation(seed, size), np.argsort(uniforms(seed, size)))


@given(seeds, st.integers(0, 300), st.sampled_from(["f4", "f8"]))
def test_columns_of_any_type_and_layout_become_rows(seed, size, dtype):
    random = np.random.default_rng(seed)
    numbers, levels = random.integers(-100, 100, 2 * size), np.array([0.5, -7, np.nan], "f4")
    types = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "f2", "f4", "f8", ">f8", ">i4"]
    plain = [numbers.astype(x)[::step][:size] for x in types for step in (1, -2)]
    plain += [np.abs(numbers[:size]).astype("u8") << np.uint64(57), np.broadcast_to(np.nan, size)]
    places = [(numbers[:size] % 3 - 1).astype(x) for x in ("i1", "i2", "i4", "i8")]
    places += [(numbers[:size] % 3).astype("u1")]
    X = np.empty((size, len(plain) + len(places)), dtype)
    lay_columns([(x, None) for x in plain] + [(levels, x) for x in places], X)
    expected = [x.astype(dtype) for x in plain] + [levels[x] for x in places]
    np.testing.assert_array_equal(X, np.transpose(expected))


@pytest.mark.parametrize("column", [(np.zeros(4), None), (np.zeros(0), np.zeros(3, int))])
def test_a_column_that_does_not_fit_is_refused(column):
    with pytest.raises(ValueError, match="does not match"):
        lay_columns([column], np.empty((3, 1)))


def slow_edges(values, weights, max_bins):
    is_present = ~np.isnan(values)
    distinct, places = np.unique(values[is_present], return_inverse=True)
    masses, cuts = np.bincount(places, weights[is_present]), np.arange(len(distinct) - 1)
    if len(distinct) > max_bins:
        while (cap := sum(masses) / max_bins) < 0.99 * masses.max():
            masses = np.minimum(masses, cap)
        cuts = np.intersect1d(
            cuts, np.searchsorted(np.cumsum(masses), np.arange(1, max_bins) * cap)
        )
    return (distinct[cuts] + distinct[cuts + 1]) / 2


@given(
    seeds, st.integers(1, 600), st.integers(2, 255), st.booleans(), st.sampled_from(["f4", "f8"])
)
def test_edges_share_the_weight_and_give_a_common_value_one_bin(seed, size, bins, weighs, dtype):
    random = np.random.default_rng(seed)
    values = (random.integers(-500, 500, size) * (random.random(size) < 0.7)).astype(dtype)
    values[random.random(size) < 0.1] = np.nan
    weights = random.integers(1, 5, size).astype(float) if weighs else np.ones(size)
    found = edges_of(values, weights if weighs else None, bins)
    np.testing.assert_array_equal(found, slow_edges(values, weights, bins))


@pytest.mark.parametrize("low", [1.0, 1e300, -1e-300, np.float32(3e38), np.float32(1)])
def test_an_edge_lies_between_neighbouring_values(low):
    values = np.array([low, np.nextafter(low, type(low)(np.inf))])
    (edge,) = edges_of(values, None, 255)
    assert values[0] <= edge < values[1]


@given(seeds, st.integers(1, 5), st.integers(2, 6), st.integers(1, 300))
def test_the_multinomial_loss_and_its_derivatives(seed, n_slopes, n_classes, size):
    random = np.random.default_rng(seed)
    inputs, labels = (
        random.normal(size=(n_slopes, n_classes, size)),
        random.integers(n_classes, size=size),
    )
    weights, point = random.random(size), random.normal(size=n_slopes + n_classes)

    def plain(point):
        scores = np.tensordot(point[:n_slopes], inputs, 1) + point[n_slopes:, np.newaxis]
        return -weights @ log_softmax(scores, axis=0)[labels, np.arange(size)]

    loss = Multinomial.of(lambda rows: inputs[:, :, rows], labels, weights, n_classes, 1)
    value, gradient, hessian = loss.at(point, wants_hessian=True)
    assert value == pytest.approx(plain(point), rel=1e-10, abs=1e-12)
    np.testing.assert_allclose(gradient, approx_fprime(point, plain), atol=1e-3)
    np.testing.assert_allclose(hessian, approx_fprime(point, lambda x: loss.at(x)[1]), atol=1e-3)


@pytest.mark.usefixtures("kernel_path")
@pytest.mark.parametrize("weighting", ["none", "uneven", "some zero"])
@pytest.mark.parametrize(
    "forest",
    [
        fastpet.RandomForestClassifier(),
        fastpet.RandomForestClassifier(estimation_set="in_bag", max_samples=5000),
        fastpet.RandomForestClassifier(max_leaf_nodes=9, max_samples=0.98, ccp_alpha=0.01),
        fastpet.ExtraTreesClassifier(bootstrap=True),
        fastpet.RandomForestRegressor(),
    ],
    ids=range(5),
)
@pytest.mark.parametrize(("n_rows", "dropped"), [(12, "town"), (400, "town"), (400, [])])
def test_one_call_makes_the_tree_that_pythons_steps_do(mixed, forest, weighting, n_rows, dropped):
    frame, y = mixed[0].drop(columns=dropped)[:n_rows], (mixed[1] == "top")[:n_rows]
    weights = {"uneven": np.linspace(0.1, 3, n_rows), "some zero": np.arange(n_rows) % 3}
    trainer = forest._trainer()
    examples = trainer.read(frame, y, weights.get(weighting), None)
    plan = Plan.of(trainer.recipe(examples), examples)
    builder, stepwise, target = TreeBuilder(plan), TreeBuilder(plan), plan.target
    assert builder.filling
    assert builder.python_draws == (weighting == "some zero" or not dropped)
    for seed in range(3):
        tree, draws = builder.grow(seed).tree, plan.bagging.draws(seed)
        splits = stepwise.grow(seed, draws).tree.splits
        np.testing.assert_array_equal(tree.splits.nodes, splits.nodes)
        counted = target.weights * draws if trainer.estimation_set == "in_bag" else target.weights
        leaves = splits.leaves_of(plan.table.rows, plan.table.kinds)
        if not dropped:  # a drawn row's level is placed by the other folds
            leaves = np.where(draws > 0, stepwise.kernel.leaves(), leaves)
        expected = target.task.fill(splits, leaves, target, counted)
        np.testing.assert_equal(tree.leaves.tallies, expected.tallies)
        np.testing.assert_array_equal(tree.leaves.sizes, expected.sizes)


@pytest.mark.parametrize("cls", [fastpet.RandomForestClassifier, fastpet.ObliqueForestClassifier])
def test_the_columns_that_a_model_reads_are_those_with_a_decrease(mixed, cls):
    frame = mixed[0].assign(constant=1.0)
    forest = cls(n_estimators=2, max_depth=2, random_state=0).fit(frame, mixed[1])
    used = np.unique(np.concatenate([tree.features for tree in trees_of(forest)]))
    np.testing.assert_array_equal(np.flatnonzero(forest._fitted.model.is_read), used)
