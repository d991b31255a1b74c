"""What a production script asks of a booster: offsets, going on, watching and its own loss."""

import io
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, log_softmax, softmax, xlogy
from sklearn import metrics
from sklearn.model_selection import cross_val_score
from twins import trees_of

import fastpet
from fastpet import HistGradientBoostingClassifier as Classifier
from fastpet import HistGradientBoostingRanker as Ranker
from fastpet import HistGradientBoostingRegressor as Regressor
from fastpet._engine.booster.baseline import find_losses, find_slopes
from fastpet._tasks.ranking import LambdaRank

WHOLE = {"early_stopping": False, "random_state": 0}


def table(n_rows=3000, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] / 2
    return X, signal, signal + random.normal(size=n_rows) / 2


def reloaded(model):
    fastpet.save(model, file := io.BytesIO())
    return fastpet.load(io.BytesIO(file.getvalue()))


def test_the_kernels_slopes_match_their_formulas():
    random = np.random.default_rng(0)
    scores, labels = random.normal(0, 8, (4, 700)), random.integers(4, size=700) * 1.0
    one, y, p = scores[:1], labels % 2, expit(scores[:1])
    shares, mean = softmax(scores, axis=0), np.exp(scores[:1])
    expected = {
        ("squared_error", 0): (one - y, None),
        ("quantile", 0.3): (np.where(y < one, 0.7, -0.3), None),
        ("huber", 2): (np.clip(one - y, -2, 2), None),
        ("tweedie", 1): (mean - y, mean),
        ("tweedie", 1.3): (mean**0.7 - y * mean**-0.3, 0.7 * mean**0.7 + 0.3 * y * mean**-0.3),
        ("tweedie", 2): (1 - y / mean, y / mean),
        ("logistic", 0): (p - y, p * (1 - p)),
    }
    for formula, (gradients, curvatures) in expected.items():
        found, tolerance = find_slopes(*formula, y, one), 1e-5 if "logistic" in formula else 1e-11
        np.testing.assert_allclose(found[0], gradients, tolerance, 1e-12)
        assert (
            found[1] is None
            if curvatures is None
            else np.allclose(found[1], curvatures, tolerance, 1e-12)
        )
    found = find_slopes("softmax", 0, labels, scores)
    np.testing.assert_allclose(found[0], shares - (labels == np.arange(4)[:, None]), atol=2e-6)
    np.testing.assert_allclose(found[1], shares * (1 - shares), atol=2e-6)


def test_the_kernels_losses_match_their_formulas():
    random = np.random.default_rng(0)
    scores, labels = random.normal(0, 8, (4, 2500)), random.integers(4, size=2500)
    x, y, mean, rows = (
        scores[0],
        labels % 2 * 1.0,
        np.exp(scores[0]),
        random.integers(2500, size=1500),
    )
    expected = {
        ("squared_error", 0): (x - y) ** 2 / 2,
        ("quantile", 0.3): np.where(y < x, 0.7, -0.3) * (x - y),
        ("absolute_error", 0.5): np.abs(x - y),
        ("tweedie", 1): xlogy(y, y / mean) - y + mean,
        ("tweedie", 1.3): mean**0.7 / 0.7 + y * mean**-0.3 / 0.3 - y**0.7 / 0.21,
        ("logistic", 0): np.logaddexp(0, x) - x * y,
    }
    for formula, losses in expected.items():
        tolerance = 1e-5 if "logistic" in formula else 1e-10
        found = find_losses(*formula, y, scores[:1], rows)
        np.testing.assert_allclose(found, losses[rows], tolerance, 1e-12)
    gamma = (y + 2) / mean - 1 - np.log((y + 2) / mean)
    assert np.allclose(find_losses("tweedie", 2, y + 2, scores[:1], rows), gamma[rows])
    found = find_losses("softmax", 0, labels * 1.0, scores, rows)
    np.testing.assert_allclose(found, -log_softmax(scores, axis=0)[labels[rows], rows], atol=1e-5)
    with pytest.raises(ValueError, match="rows that its table lacks"):
        find_losses("logistic", 0, y, scores[:1], rows + 2000)


@pytest.mark.parametrize("weight", [1, 1e-6])
def test_by_default_a_leaf_of_classes_has_one_more_rows_curvature(weight):
    X, y = np.arange(40.0)[:, np.newaxis], np.arange(40) >= 20
    model = Classifier(max_iter=1, learning_rate=1, **WHOLE).fit(X, y, np.full(40, weight))
    assert model.decision_function(X[-1:]) == pytest.approx(10 / (5 + 0.25), 1e-4)
    model.set_params(l2_regularization=0).fit(X, y, np.full(40, weight))
    assert model.decision_function(X[-1:]) == pytest.approx(2, 1e-4)


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from(["squared_error", "quantile"]), st.booleans())
def test_a_sampled_trees_leaves_take_all_rows_and_keep_their_limit(seed, loss, is_weighted):
    X, _, y = table(9001, seed)
    random = np.random.default_rng(seed)
    X[:, 4], y = random.integers(30, size=len(X)), y + random.standard_t(1.5, len(y))
    X[random.random(X.shape) < 0.1], y = np.nan, y + X[:, 4] % 3
    weights = random.integers(3, size=len(y)) * 1.0 if is_weighted else np.ones(len(y))
    options = {"max_iter": 2, "learning_rate": 1, "subsample": 0.2, "categorical_features": [4]}
    model = Regressor(loss, quantile=0.7, **options, **WHOLE).fit(X, y, weights)
    (before, after), leaves = model.staged_predict(X), model.apply(X)[:, 1]
    for leaf in np.unique(leaves[weights > 0]):
        own = (leaves == leaf) & (weights > 0)
        residuals = (y - before)[own].repeat(weights[own].astype(int))
        best = (
            np.quantile(residuals, 0.7, method="averaged_inverted_cdf")
            if loss == "quantile"
            else residuals.mean()
        )
        low, high = np.quantile(residuals, [0.69, 0.71], method="inverted_cdf")
        step = (after - before)[own][0]
        assert own.sum() >= 20
        assert step == pytest.approx(best, abs=1e-7) or (loss == "quantile" and low <= step <= high)


def test_a_sample_gives_one_model_on_any_threads_and_kernels_and_costs_little(monkeypatch):
    X, _, y = table(60_000)
    labels, train, test = np.digitize(y, [-1, 3.3]), slice(40_000), slice(40_000, None)

    def fitted(**parameters):
        return (
            Classifier(max_iter=40, **WHOLE, **parameters)
            .fit(X[train], labels[train])
            .predict_proba(X[test])
        )

    found, whole = fitted(n_jobs=1), fitted(subsample=1.0)
    assert not np.array_equal(found, whole)
    assert metrics.log_loss(labels[test], found) < 1.02 * metrics.log_loss(labels[test], whole)
    monkeypatch.setenv("FASTPET_KERNEL", "baseline")
    assert np.array_equal(found, fitted(n_jobs=2))
    model = Regressor(monotonic_cst={1: 1}, max_iter=20, **WHOLE).fit(X, y)
    grid = X[:1].repeat(200, axis=0)
    grid[:, 1] = np.linspace(-3, 3, 200)
    assert (np.diff(model.predict(grid)) >= 0).all()


def test_a_sparse_table_gives_the_dense_model():
    random = np.random.default_rng(0)
    X = (
        random.integers(-3, 4, (4000, 40))
        * (random.random((4000, 40)) < np.r_[0.5, [0.04] * 39])
        * 1.0
    )
    y = X @ random.normal(size=40) + random.normal(size=4000)
    X[random.random(X.shape) < 0.005] = np.nan
    weights, options = (
        random.integers(3, size=4000) * 1.0,
        {"subsample": 1.0, "max_iter": 10} | WHOLE,
    )
    found = [Regressor(**options).fit(x, y, weights).predict(X) for x in (X, sp.csr_array(X))]
    np.testing.assert_allclose(*found, atol=1e-9)
    wide = sp.hstack([sp.csr_array(X), sp.eye_array(4000, 5_000_000)], "csr")
    np.testing.assert_allclose(
        Regressor(**options).fit(wide, y, weights).predict(wide), found[0], atol=1e-9
    )


def test_one_tree_serves_all_classes_or_targets():
    X, signal, y = table()
    labels = np.digitize(y, [-1, 0, 1])
    plain, shared = (
        Classifier(multi_strategy=x, max_leaf_nodes=8, max_iter=60, **WHOLE).fit(
            X[:2000], labels[:2000]
        )
        for x in ("one_output_per_tree", "multi_output_tree")
    )
    losses = [
        metrics.log_loss(labels[2000:], x.predict_proba(X[2000:]))
        for x in (plain, reloaded(shared))
    ]
    assert (len(trees_of(shared)), shared.n_iter_, shared.n_trees_per_iteration_) == (60, 60, 1)
    assert losses[1] < 1.1 * losses[0]
    found = fastpet.inspection.shap_values(shared, X[:40])
    np.testing.assert_allclose(
        found.base_values + found.values.sum(axis=1), shared.decision_function(X[:40])
    )
    both = np.c_[signal, -2 * signal + X[:, 4]]
    assert Regressor(multi_strategy="multi_output_tree", **WHOLE).fit(X, both).score(X, both) > 0.95


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"l1_regularization": 30}, {"reg_alpha": 30}),
        ({"min_child_weight": 300}, {"min_child_weight": 300}),
        ({"min_split_gain": 40}, {"gamma": 40}),
        ({"max_delta_step": 0.4}, {"max_delta_step": 0.4}),
    ],
)
def test_a_control_means_what_it_does_in_xgboost(ours, theirs):
    X, _, y = table()
    X, options = (
        X.round(),
        {"max_iter": 3, "max_depth": 2, "min_samples_leaf": 1, "l2_regularization": 1},
    )
    peer = pytest.importorskip("xgboost").XGBRegressor(
        n_estimators=3, max_depth=2, learning_rate=0.1, n_jobs=1, **theirs
    )
    y = y * 0.3 if "min_split_gain" in ours else y
    found = Regressor(**options, **ours, **WHOLE).fit(X, y).predict(X)
    np.testing.assert_allclose(found, peer.fit(X, y).predict(X), atol=1e-5)
    assert not np.allclose(found, Regressor(**options, **WHOLE).fit(X, y).predict(X), atol=1e-3)


@pytest.mark.parametrize("cls", [Regressor, fastpet.AutoForestRegressor])
def test_an_offset_or_exposure_is_added_before_the_link_and_is_needed_to_score(cls):
    X, signal, y = table()
    random = np.random.default_rng(1)
    known, years = (
        random.normal(0, 5, len(y)),
        random.uniform(0, 4, len(y)) * (np.arange(len(y)) > 5),
    )
    model = reloaded(cls(random_state=0).fit(X, y + known, offset=known))
    np.testing.assert_allclose(model.predict(X, offset=known), model.predict(X) + known)
    assert metrics.r2_score(signal, model.predict(X)) > 0.9
    counts = random.poisson(years * np.exp(signal / 2))
    model = cls(loss="poisson", random_state=0).fit(X, counts, exposure=years)
    np.testing.assert_allclose(model.predict(X, exposure=years), model.predict(X) * years)
    assert model.predict(X, exposure=years).sum() == pytest.approx(counts.sum(), rel=0.03)
    assert model.score(X, counts, exposure=years) == metrics.r2_score(
        counts, model.predict(X, years)
    )
    with pytest.raises(ValueError, match="`score` needs it"):
        model.score(X, counts)
    with sklearn.config_context(enable_metadata_routing=True):
        assert cross_val_score(model, X, counts, cv=2, params={"exposure": years}).min() > 0.4


@pytest.mark.parametrize("cls", [Classifier, fastpet.AutoForestClassifier])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_learns_what_its_offset_leaves(cls, n_classes):
    X, signal, _ = table()
    random = np.random.default_rng(1)
    known = random.normal(0, 2, (len(X), n_classes))
    truth = known + np.outer(signal, np.arange(n_classes))
    y = (truth + random.gumbel(size=truth.shape)).argmax(axis=1)
    offset = known[:, 1] - known[:, 0] if n_classes == 2 else known
    model = cls(random_state=0).fit(X[:2000], y[:2000], offset=offset[:2000])
    loss = metrics.log_loss(y[2000:], model.predict_proba(X[2000:], offset=offset[2000:]))
    assert loss < 1.3 * metrics.log_loss(y[2000:], softmax(truth[2000:], axis=1))
    assert model.score(X, y, offset=offset) > np.mean(model.predict(X) == y)
    with pytest.raises(ValueError, match="offset"):
        model.predict(X, offset=offset[:5])


def test_validation_rows_need_their_own_exposure():
    X, y = table()[0], np.arange(3000) % 3
    with pytest.raises(ValueError, match="exposure_val go together"):
        Regressor("poisson").fit(X, y, exposure=y + 1.0, X_val=X, y_val=y)


@pytest.mark.parametrize("is_imported", [False, True])
def test_warm_start_goes_on_with_new_rows_and_levels(is_imported):
    X, _, y = table()
    shops = np.arange(3000) % np.repeat([9, 14], 1500)
    frame, y = (
        pd.DataFrame({"x": X[:, 0], "shop": pd.Categorical(shops)}),
        X[:, 0] + 3 * (shops % 2),
    )
    old, new = (
        frame[:1500].assign(shop=frame.shop[:1500].cat.remove_unused_categories()),
        frame[1500:],
    )
    if is_imported:
        peer = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=30, verbose=-1)
        model = fastpet.from_lightgbm(peer.fit(old, y[:1500]))
    else:
        model = Regressor(max_iter=30, **WHOLE).fit(old, y[:1500])
    before = model.predict(new)
    model = reloaded(model.set_params(warm_start=True, max_iter=90).fit(new, y[1500:]))
    np.testing.assert_allclose(next(itertools.islice(model.staged_predict(new), 29, None)), before)
    assert model.n_iter_ == 90
    assert model.score(new, y[1500:]) > 0.99 > 0.9 > metrics.r2_score(y[1500:], before)
    classifier = Classifier(max_iter=3, warm_start=True).fit(X, shops % 2)
    with pytest.raises(ValueError, match="2"):
        classifier.set_params(max_iter=6).fit(X, shops % 3)
    assert classifier.n_iter_ == 3


@pytest.mark.parametrize("is_weighted", [False, True])
def test_several_metrics_are_watched_and_a_callback_can_stop(is_weighted):
    X, _, y = table()
    y, seen, names = y > 0, [], ["roc_auc", "loss", "accuracy", "neg_log_loss", "f1"]
    weights = np.arange(1000) % 3 + 1.0 if is_weighted else None

    def watch(number, scores):
        seen.append(scores)
        return number == 7

    model = Classifier(scoring=names, early_stopping=False)
    model.fit(
        X[:2000],
        y[:2000],
        X_val=X[2000:],
        y_val=y[2000:],
        sample_weight_val=weights,
        callbacks=[watch],
    )
    results = reloaded(model).evals_result_["validation"]
    assert model.n_iter_ == model.best_iteration_ == len(seen) == 7
    assert seen[-1] == {name: x[7] for name, x in results.items()}
    for name in set(names) - {"loss"}:
        expected = metrics.get_scorer(name)(model, X[2000:], y[2000:], sample_weight=weights)
        assert results[name][7] == pytest.approx(expected)
    assert results["loss"][7] == pytest.approx(-results["neg_log_loss"][7], rel=1e-5)
    model.set_params(early_stopping=True, max_iter=500).fit(
        X[:2000], y[:2000], X_val=X[2000:], y_val=y[2000:]
    )
    assert model.best_iteration_ == model.evals_result_["validation"]["roc_auc"].argmax() < 490


class Counts(fastpet.Loss):
    link = "log"

    def slopes(self, y, raw):
        return np.exp(raw) - y, np.exp(raw)

    def value(self, y, raw):
        return np.exp(raw) - y * raw


def test_a_loss_of_ones_own_matches_the_built_in_one_and_saves_without_it():
    X, signal, y = table()
    own, plain = (
        Regressor(x, max_iter=10, **WHOLE).fit(X, y)
        for x in (lambda y, raw: (raw - y, 1), "squared_error")
    )
    np.testing.assert_allclose((loaded := reloaded(own)).predict(X), plain.predict(X), atol=1e-9)
    with pytest.raises(ValueError, match="Set loss again"):
        loaded.fit(X, y)
    with pytest.raises(ValueError, match="needs a `scoring`"):
        own.set_params(early_stopping=True).fit(X, y)
    counts = np.random.default_rng(0).poisson(np.exp(signal / 2))
    own, plain = (
        Regressor(x, early_stopping=True, random_state=0).fit(X, counts)
        for x in (Counts(), "poisson")
    )
    assert np.corrcoef(pickle.loads(pickle.dumps(own)).predict(X), plain.predict(X))[0, 1] > 0.999

    def of_classes(y, raw):
        shares = softmax(raw, axis=1)
        return shares - np.eye(3)[y], shares * (1 - shares)

    labels = np.digitize(y, [-1, 1])
    own, plain = (
        Classifier(x, max_iter=3, l2_regularization=0, **WHOLE).fit(X, labels)
        for x in (of_classes, "log_loss")
    )
    np.testing.assert_allclose(own.predict_proba(X), plain.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    ("bad", "named"), [(lambda x: x[:5], "shape"), (lambda x: x * np.nan, "NaN")]
)
def test_a_bad_gradient_is_refused_by_its_round(bad, named):
    calls = itertools.count(1)
    model = Regressor(lambda y, raw: (bad(raw) if next(calls) == 3 else raw - y, 1))
    with pytest.raises(ValueError, match=f"In round 3, the loss gave a gradient .*{named}"):
        model.fit(*table()[:2])


def test_several_targets_or_labels_match_a_fit_for_each():
    X, _, y = table()
    both = np.c_[y, X[:, 4]]
    model = reloaded(Regressor(max_iter=9, **WHOLE).fit(X, both))
    each = [Regressor(max_iter=9, **WHOLE).fit(X, x).predict(X) for x in both.T]
    np.testing.assert_allclose(model.predict(X), np.transpose(each), atol=1e-12)
    model = reloaded(Classifier(max_iter=9, **WHOLE).fit(X, both > 0))
    each = [Classifier(max_iter=9, **WHOLE).fit(X, x > 0).predict_proba(X) for x in both.T]
    np.testing.assert_allclose(model.predict_proba(X), each, atol=1e-12)
    with pytest.raises(ValueError, match="each has two classes"):
        Classifier().fit(X, np.digitize(both, [0, 1]))


@pytest.mark.parametrize("is_auto", [False, True])
def test_quantiles_never_cross_and_hold_their_shares(is_auto):
    X, signal, _ = table(12_000)
    y, levels = (
        signal + np.random.default_rng(0).exponential(np.exp(X[:, 4] / 2)),
        [0.1, 0.5, 0.52, 0.9],
    )
    if is_auto:
        model = reloaded(fastpet.AutoForestRegressor(random_state=0).fit(X[:4000], y[:4000]))
        found = model.predict_quantiles(X[9000:], levels)
    else:
        model = reloaded(
            Regressor("quantile", quantile=levels, random_state=0).fit(X[:9000], y[:9000])
        )
        found = model.predict(X[9000:])
        assert 0.3 < model.score(X[9000:], y[9000:]) < 1
    assert (np.diff(found, axis=1) >= 0).all()
    np.testing.assert_allclose((y[9000:, np.newaxis] <= found).mean(axis=0), levels, atol=0.05)


def test_ranking_slopes_match_a_plain_loop_over_pairs():
    random = np.random.default_rng(0)
    grades, scores, queries = (
        random.integers(4, size=150) * 1.0,
        random.normal(size=150),
        random.integers(3, size=150),
    )
    expected = np.zeros((2, 150))
    for query in range(3):
        (rows,) = np.nonzero(queries == query)
        rows, own, total = rows[np.argsort(-scores[rows])], np.zeros((2, 150)), 0
        gains, discounts = 2 ** grades[rows] - 1, 1 / np.log2(np.arange(len(rows)) + 2)
        ideal = np.sort(gains)[::-1][:30] @ discounts[:30]
        for i, j in itertools.permutations(range(len(rows)), 2):
            if gains[i] > gains[j] and min(i, j) < 30:
                gap = scores[rows[i]] - scores[rows[j]]
                size = (
                    (gains[i] - gains[j])
                    * abs(discounts[i] - discounts[j])
                    / ideal
                    / (0.01 + abs(gap))
                )
                own[0, rows[[i, j]]] += np.array([-1, 1]) * size * expit(-gap)
                own[1, rows[[i, j]]] += size * expit(-gap) * expit(gap)
                total += 2 * size * expit(-gap)
        expected += own * np.log2(1 + total) / total
    found = LambdaRank(1, queries, grades).slopes(grades, scores[np.newaxis])
    np.testing.assert_allclose(np.vstack(found), expected, atol=1e-12)


def test_a_ranker_orders_each_query_and_holds_out_whole_ones():
    X, _, y = table(6000)
    queries = np.random.default_rng(0).permutation(6000) % 200
    grades, is_new = np.digitize(y, [0.5, 1.5, 2.5]), queries >= 150
    model = Ranker(early_stopping=True, random_state=0).fit(
        X[~is_new], grades[~is_new], groups=queries[~is_new]
    )
    scores = reloaded(model).predict(X)
    each = [
        metrics.ndcg_score([2.0 ** grades[queries == x] - 1], [scores[queries == x]], k=10)
        for x in range(150, 200)
    ]
    assert model.score(X[is_new], grades[is_new], groups=queries[is_new]) == pytest.approx(
        np.mean(each)
    )
    assert np.mean(each) > 0.85
    assert model._fitted.model.forest.n_counted == 135 * 30
    for bad, named in [
        ({"y": grades, "groups": None}, "query"),
        ({"y": grades - 1, "groups": queries}, "grades"),
    ]:
        with pytest.raises(ValueError, match=named):
            Ranker().fit(X, **bad)


def test_a_booster_can_be_looked_at():
    pytest.importorskip("matplotlib.pyplot")
    X, _, y = table()
    shops = np.arange(len(y)) % 4
    frame = pd.DataFrame({"x": X[:, 0], "shop": pd.Categorical(np.array(list("abcd"))[shops])})
    model = Classifier(early_stopping=True, random_state=0).fit(
        frame, y + np.array([1, -2, 2, 0])[shops] > 0
    )
    training, validation, best = fastpet.plots.plot_learning_curve(model).get_lines()
    assert np.array_equal(validation.get_ydata(), -model.validation_score_)
    assert (training.get_label(), best.get_xdata()[0]) == ("training", model.n_iter_)
    tables = fastpet.inspection.summary(model).tables
    assert ["best round", str(model.n_iter_)] in tables["Model"]
    assert tables["Validation scores"][1] == ["loss", f"{-model.validation_score_.max():.4g}"]
    assert "adds to the log odds of True" in fastpet.inspection.tree_text(model)
    found = fastpet.inspection.shap_values(model, frame)
    for source, sizes in [
        (model, model.feature_importances_),
        (found, np.abs(found.values).mean(axis=0)),
    ]:
        bars = fastpet.plots.plot_importances(source).patches
        assert [x.get_width() for x in bars] == pytest.approx(sorted(sizes))
    ax = fastpet.plots.plot_partial_dependence(
        fastpet.inspection.partial_dependence(model, frame, "shop")
    )
    assert [x.get_text() for x in ax.get_xticklabels()] == list("bdac")
    assert all(x.get_linestyle() == "None" or not x.get_linewidth() for x in ax.get_lines())


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_one_targets_unit_changes_nothing_for_another(strategy):
    random = np.random.default_rng(0)
    rows = random.normal(size=(3000, 4))
    y = np.column_stack([np.sin(2 * rows[:, 0]), random.normal(size=3000), np.ones(3000)])
    model = Regressor(multi_strategy=strategy, early_stopping=True, random_state=0)
    plain, scaled = (model.fit(rows, y * [1, unit, 1]).predict(rows)[:, 0] for unit in (1, 2**20))
    np.testing.assert_allclose(scaled, plain, atol=1e-3)
    assert np.mean((plain - y[:, 0]) ** 2) < 0.05


def test_a_loss_object_of_scikit_learn_is_refused_by_name():
    losses = pytest.importorskip("sklearn._loss.loss")
    with pytest.raises(TypeError, match="scikit-learn's loss objects"):
        Regressor(losses.HalfSquaredError()).fit(np.eye(4), np.arange(4.0))


def test_a_ranker_that_had_an_offset_is_scored_with_it():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    grades, queries, offset = (rows[:, 0] > 0) * 1, np.arange(200) // 10, 100 * rows[:, 0]
    model = fastpet.HistGradientBoostingRanker(max_iter=2)
    model.fit(rows[:, 1:], grades, groups=queries, offset=offset)
    assert model.score(rows[:, 1:], grades, groups=queries, offset=offset) > 0.99
    with pytest.raises(ValueError, match="needs it too"):
        model.score(rows[:, 1:], grades, groups=queries)
