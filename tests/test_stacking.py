import numpy as np
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from twins import small

from fastpet import DecisionTreeClassifier, RandomForestClassifier, StackingClassifier


@pytest.mark.parametrize("cv", [KFold(4), LeaveOneOut()], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_final_model_learns_from_held_out_probabilities(data, cv, n_classes):
    X, y = data[0][:60], data[1][:60] % n_classes
    members = {"tree": DecisionTreeClassifier(max_depth=2, random_state=0), "bayes": GaussianNB()}
    held_out = [cross_val_predict(m, X, y, cv=cv, method="predict_proba") for m in members.values()]
    final = LogisticRegression().fit(np.hstack(held_out), y)
    stack = StackingClassifier(list(members.items()), cv=cv, n_jobs=2).fit(X, y)
    inputs = np.hstack([member.fit(X, y).predict_proba(X) for member in members.values()])
    np.testing.assert_allclose(stack.predict_proba(X), final.predict_proba(inputs))


@pytest.mark.parametrize("cv", ["oob", None])
def test_out_of_bag_stacking_fits_each_member_once(data, monkeypatch, cv):
    fits, plain_fit = [], RandomForestClassifier.fit

    def counted_fit(self, X, y):
        fits.append(len(y))
        return plain_fit(self, X, y)

    monkeypatch.setattr(RandomForestClassifier, "fit", counted_fit)
    members = [("forest", RandomForestClassifier(50))]
    stack = StackingClassifier(members, GaussianNB(), cv=cv, random_state=0).fit(*data)
    assert fits == [300]
    expected = GaussianNB().fit(stack.named_estimators_.forest.oob_decision_function_, data[1])
    np.testing.assert_array_equal(stack.final_estimator_.theta_, expected.theta_)


def test_out_of_bag_stacking_names_a_member_that_has_none(data):
    with pytest.raises(ValueError, match="'tree'"):
        small(StackingClassifier, cv="oob").fit(*data)


@pytest.mark.parametrize("cv", [None, 3, ShuffleSplit(3, random_state=0)], ids=str)
def test_a_class_of_one_row_keeps_its_column(mixed, cv):
    X, y = mixed[0], np.r_[["aaa"], mixed[1][1:]]
    stack = small(StackingClassifier, cv=cv).fit(X, y, np.arange(400) % 3 + 1, np.arange(400) // 2)
    assert stack.predict_proba(X).shape == (400, 4)
    assert stack.score(X, y) > 0.65


def test_weights_that_sum_to_one_stack_as_rows_do(data):
    plain, shares = (small(StackingClassifier).fit(*data, np.full(300, x)) for x in (1, 1 / 256))
    np.testing.assert_allclose(shares.predict_proba(data[0]), plain.predict_proba(data[0]))


def test_members_are_parameters_and_the_seed_reaches_them(data):
    stack = small(StackingClassifier).set_params(forest__n_estimators=40, tree=GaussianNB())
    assert stack.get_params()["forest__n_estimators"] == len(stack.fit(*data).estimators_[0]) == 40
    assert isinstance(stack.estimators_[1], GaussianNB)
    first, again, other = (
        stack.set_params(random_state=seed).fit(*data).predict_proba(data[0]) for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    "members",
    [[GaussianNB()], [("a", GaussianNB())] * 2, [("cv", GaussianNB())], [("a", "drop")]],
    ids=str,
)
def test_malformed_members_are_refused(data, members):
    with pytest.raises(ValueError, match=r"name|member"):
        StackingClassifier(members).fit(*data)


def test_on_satimage_the_stack_is_as_good_as_its_best_member(uci):
    train, test = uci("satimage-train.csv"), uci("satimage-test.csv")
    y_train, y_test = train.pop("class"), test.pop("class")
    stack = StackingClassifier(random_state=0).fit(train, y_train)
    assert (
        stack.score(test, y_test) >= max(m.score(test, y_test) for m in stack.estimators_) - 0.005
    )


def test_members_in_threads_see_scikit_learns_settings(mixed):
    X, y = mixed[0][["visits", "member"]], mixed[1]
    by_name = make_column_transformer(("passthrough", ["visits"]))
    members = [("line", make_pipeline(StandardScaler(), by_name, GaussianNB()))]
    with sklearn.config_context(transform_output="pandas"):
        alone, threaded = (
            StackingClassifier(members, cv=KFold(3), n_jobs=n).fit(X, y) for n in (1, 2)
        )
        np.testing.assert_array_equal(threaded.predict_proba(X), alone.predict_proba(X))


def test_weights_are_routed_into_a_pipeline(data):
    X, y, weights = *data, 1 + 9 * (data[1] == 0)
    with sklearn.config_context(enable_metadata_routing=True):
        steps = (
            StandardScaler().set_fit_request(sample_weight=False),
            GaussianNB().set_fit_request(sample_weight=True),
        )
        stack = StackingClassifier([("line", make_pipeline(*steps))], cv=3, n_jobs=2)
        assert stack.fit(X, y, weights).estimators_[0][-1].class_prior_[0] > 0.8
