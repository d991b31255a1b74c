"""The part of the sweep for the booster's other jobs, each beside LightGBM doing the same.

A job returns fastpet's loss and LightGBM's on new rows.
"""

import numpy as np
from scipy.stats import gmean
from sklearn.metrics import log_loss, mean_pinball_loss, mean_poisson_deviance, mean_squared_error

import fastpet


def _ours(*loss, **parameters):
    return fastpet.HistGradientBoostingRegressor(*loss, random_state=0, **parameters)


def _theirs(**parameters):
    import lightgbm

    return lightgbm.LGBMRegressor(verbose=-1, n_jobs=1, **parameters)


def uneven_exposures(X, signal, old, new, random):
    years = random.lognormal(-1, 1.5, len(X))
    y = random.poisson(years * np.exp(signal - 2))
    ours = _ours("poisson").fit(X[old], y[old], exposure=years[old])
    theirs = _theirs(objective="poisson").fit(X[old], y[old] / years[old], years[old])
    return [mean_poisson_deviance(y[new], x.predict(X[new]) * years[new]) for x in (ours, theirs)]


def offset_of_a_rare_class(X, signal, old, new, random):
    offset = random.normal(-4, 1, len(X))
    y = random.logistic(signal + offset) > 0
    ours = fastpet.HistGradientBoostingClassifier(random_state=0)
    ours.fit(X[old], y[old], offset=offset[old])
    theirs = _theirs(objective="binary").fit(X[old], y[old] * 1.0, init_score=offset[old])
    chances = 1 / (1 + np.exp(-theirs.predict(X[new], raw_score=True) - offset[new]))
    found = ours.predict_proba(X[new], offset=offset[new]), chances
    return [log_loss(y[new], x) for x in found]


def quantiles_of_a_long_tail(X, signal, old, new, random):
    y, levels = random.lognormal(signal, 1.5), [0.1, 0.5, 0.9]
    ours = _ours("quantile", quantile=levels).fit(X[old], y[old]).predict(X[new]).T
    theirs = [
        _theirs(objective="quantile", alpha=x).fit(X[old], y[old]).predict(X[new]) for x in levels
    ]
    return [
        gmean([mean_pinball_loss(y[new], found[i], alpha=x) for i, x in enumerate(levels)])
        for found in (ours, theirs)
    ]


def small_target_beside_a_large_noisy_one(X, signal, old, new, random):
    y = np.column_stack([random.normal(signal, 0.5), random.normal(0, 1e6, len(X))])
    ours = _ours().fit(X[old], y[old]).predict(X[new])
    theirs = np.column_stack([_theirs().fit(X[old], x).predict(X[new]) for x in y[old].T])
    shares = [((x - y[new]) ** 2).mean(axis=0) / y[new].var(axis=0) for x in (ours, theirs)]
    return gmean(shares, axis=1)


def own_loss_in_a_small_unit(X, signal, old, new, random):
    def squared(y, raw):
        return raw - y, np.ones(len(y))

    y = random.normal(signal, 0.5) * 1e-6
    ours, theirs = _ours(squared).fit(X[old], y[old]), _theirs().fit(X[old], y[old] * 1e6)
    found = ours.predict(X[new]), theirs.predict(X[new]) / 1e6
    return [mean_squared_error(y[new], x) for x in found]


def going_on_after_a_shift(X, signal, old, new, random):
    y = random.normal(signal, 0.5)
    before, after = np.array_split(old, 2)
    y[before] -= X[before, 3]
    ours = _ours(warm_start=True).fit(X[before], y[before])
    ours.set_params(max_iter=ours.n_iter_ + 100).fit(X[after], y[after])
    theirs = _theirs().fit(X[after], y[after], init_model=_theirs().fit(X[before], y[before]))
    return [mean_squared_error(y[new], x.predict(X[new])) for x in (ours, theirs)]


JOBS = [
    uneven_exposures,
    offset_of_a_rare_class,
    quantiles_of_a_long_tail,
    small_target_beside_a_large_noisy_one,
    own_loss_in_a_small_unit,
    going_on_after_a_shift,
]


def loss_over_lightgbms(job, n_rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(2 * n_rows, 6))
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2
    ours, theirs = job(X, signal, *np.split(np.arange(len(X)), 2), random)
    return ours / theirs
