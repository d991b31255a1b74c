"""The version of what is saved or pickled, and the migrations from earlier ones."""

from .._types import State

FORMAT_VERSION = 2


def check_version(version: object) -> None:
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"The model has format version {version!r}, and this fastpet reads versions up to "
            f"{FORMAT_VERSION}. If it comes from a newer fastpet, upgrade."
        )


def upgrade(fitted: State, version: int) -> State:
    """A fitted state of any version, as the present one would have it."""
    return _from_version_1(fitted) if version == 1 else fitted


def _from_version_1(fitted: State) -> State:
    # Its dates were of our era, and its durations of any size.
    columns = [
        {
            **x,
            "is_ordered": False,
            "is_identifier": False,
            "largest": 1e300 if x["kind"] == "duration" else 2e9,
        }
        for x in fitted["schema"]["special"]
    ]
    fitted = {
        **fitted,
        "schema": {**fitted["schema"], "special": columns, "rounds_to_float32": False},
    }
    if "forest" not in fitted:  # a stack
        return fitted
    if fitted["classes"] is None:
        task = {"name": "regression", "n_targets": 1}
    else:
        output = {"classes": fitted["classes"], "factors": fitted["class_factors"]}
        task = {"name": "classification", "outputs": [output]}
    forest = {
        **fitted["forest"],
        "outputs": [fitted["forest"]],
        **dict.fromkeys(["recodings", "notes", "directions"]),
    }
    out_of_bag: list[State] = [{**x, "scores": {}, "confusion": None} for x in fitted["out_of_bag"]]
    return {
        **fitted,
        "out_of_bag": out_of_bag,
        "task": task,
        "forest": forest,
        "settings": {},
        "sketch": None,
    }
