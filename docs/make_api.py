"""Write api.md from the docstrings. Run it after changing one."""

import inspect
from pathlib import Path

import fastpet
from fastpet._estimators.parameters import PARAMETERS, REGRESSION_PARAMETERS

MODULES = ["evaluation", "inspection", "plots", "export", "distributed"]
METHODS = [
    "fit",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "staged_predict_proba",
    "recount",
    "calibrate",
    "apply",
    "decision_path",
]
OWN_METHODS = {
    fastpet.DecisionTreeClassifier: ["cost_complexity_pruning_path", "get_depth", "get_n_leaves"],
    fastpet.QuantileForestRegressor: ["predict_quantiles", "predict_interval"],
    fastpet.SurvivalForest: ["predict_survival", "predict_cumulative_hazard", "predict", "score"],
    fastpet.ForestImputer: ["fit", "transform"],
}
LOSS = REGRESSION_PARAMETERS["criterion"]
FOREST = fastpet.RandomForestClassifier


def signature(function):
    found = inspect.signature(function)
    bare = [x.replace(annotation=x.empty) for x in found.parameters.values() if x.name != "self"]
    return f"{function.__name__}{inspect.Signature(bare)}"


def entry(thing, text=None):
    call = f"`{signature(thing)}`\n\n" if text or inspect.isfunction(thing) else ""
    return f"### {thing.__name__}\n\n{call}```text\n{text or inspect.getdoc(thing)}\n```"


def estimator_entry(cls):
    summary, _, rest = inspect.getdoc(cls).partition("\n\nParameters\n")
    return entry(cls, summary + "".join(rest.partition("\n\nAttributes\n")[1:]))


def own_methods(cls, names):
    return [f"## Methods of {cls.__name__}", *(entry(getattr(cls, name)) for name in names)]


def render():
    attributes = [(name, x) for name, x in inspect.getmembers(FOREST) if isinstance(x, property)]
    parts = [
        "# API reference",
        "Written by `docs/make_api.py` from the docstrings. What is not named here is private.",
        "## Estimators",
        *(estimator_entry(getattr(fastpet, x)) for x in fastpet.__all__ if x[0].isupper()),
        "## Parameters",
        "| Name | Values | Meaning |\n|---|---|---|\n"
        + "\n".join(f"| `{x}` | {p.allowed} | {p.meaning} |" for x, p in PARAMETERS.items()),
        f"A regressor's `criterion` is one of {LOSS.allowed}. {LOSS.meaning}",
        "## Attributes",
        "| Name | Meaning |\n|---|---|\n"
        + "\n".join(
            f"| `{name}` | {' '.join(x.__doc__.split())} |"
            for name, x in attributes
            if name[0] != "_" and x.__doc__
        ),
        "## Methods",
        "These are a forest classifier's, besides scikit-learn's `score`, `get_params` and "
        "`set_params`. Regressors have those that do not concern classes.",
        *(entry(getattr(FOREST, name)) for name in METHODS),
        *(x for cls, names in OWN_METHODS.items() for x in own_methods(cls, names)),
        "## fastpet",
        *map(entry, [fastpet.save, fastpet.load, fastpet.merge, fastpet.from_sklearn]),
    ]
    for module in (getattr(fastpet, name) for name in MODULES):
        parts += [f"## {module.__name__}", *(entry(getattr(module, x)) for x in module.__all__)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(render(), encoding="utf-8")
