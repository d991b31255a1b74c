"""Choose features to make: calendar parts and words on sight, and the others on trial."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri

from ..._data.cells import DATE, INSTANT, NUMBER
from ..._data.features import DAY, Cross, DatePart, Feature, Features, Line, Numbered, Pair, Words
from ..._data.schema import Table
from ..._data.words import tokens_of
from ..._engine.table_checks import find_nonfinite
from ..._model.bags import draw_about
from ..._model.blocks import in_blocks
from ..._tasks.objectives import Objective, Poisson
from ..._threads import side_by_side
from ..._training.level_orders import FEW_LEVELS
from ..._types import Array, Floats, Reader, Rows
from ..time.timeline import without_strays
from .deadline import Deadline
from .folds import Fold, FoldBoosters, Problem, Settings

MIN_TEXT_LEVELS, MAX_ROWS_A_TEXT = 40, 100
MAX_TEXTS = 20_000  # that are read to choose tokens
MAX_TOKENS, TOKEN_CELLS = 256, 1 << 25  # of a column; and of all rows, for fewer
MAX_RUN_WORDS = 4  # on average, up to which a text is a name or a code, and its runs count
MIN_TRIAL_UNITS, MAX_TRIAL_ROWS, TRIAL_SHARE = 300, 20_000, 0.3
N_NUMBERS = 5  # of the leading columns, which are combined
CROSSED = {2: 6, 3: 5}  # columns in a cross, and the leading categories that they come from
MAX_COMBINATIONS = 1 << 16
KNOWN_SHARE = 0.75  # of the latest rows, whose series must have been there in the first half
MAX_LINE_COLUMNS, MAX_RESPONSES = 200, 8
MAX_KEPT, LEAST_SHARE = 12, 0.01  # of each kind, and of the gains
LEAST_EVIDENCE = 0.5  # standard errors by which they must lower the held-out loss
CLEAR_LEAD = 0.05
TRIAL = Settings("trial", 0.3, 16, 10, feature_share=0.5, max_rounds=40)


def _extended(features: Features, rows: Rows, n_threads: int) -> Rows:
    if not features.made:
        return rows
    shape = features.wide.n_features, len(features.made)
    X = in_blocks(Reader.of(rows), lambda block, _: features.extend(block).X, *shape, n_threads)
    return Rows(X, rows.has_missing or find_nonfinite(X)[0])


def widened(problem: Problem, features: Features) -> Problem:
    """`problem` has the plain columns."""
    examples, directions = problem.examples, problem.directions
    table = Table(features.wide, _extended(features, examples.table.rows, problem.n_threads))
    if directions is not None:
        directions = np.pad(directions, (0, table.schema.n_features - len(directions)))
    return replace(problem, examples=examples._replace(table=table), directions=directions)


def _responses(problem: Problem, weights: Floats) -> Floats:
    """What is to be predicted, centred, as responses by rows."""
    target = problem.examples.target
    found = np.array(target.task.responses(target, weights, MAX_RESPONSES, problem.seed))
    return found - np.average(found, axis=1, weights=weights)[:, np.newaxis]


def _date_parts(column: int, seconds: Floats) -> list[Feature]:
    """Those that have come round more than once."""
    seconds = seconds[~np.isnan(without_strays(seconds))]
    if len(seconds) < 2:
        return []
    parts = [x for x, days in DatePart.PERIODS.items() if np.ptp(seconds) > 1.2 * days * DAY]
    return [DatePart((column,), x) for x in parts if x != "hour" or np.ptp(seconds % DAY)]


def _words(problem: Problem, column: int) -> list[Feature]:
    """Nothing, unless some token clearly tells of the target. Rows that share a text are one
    observation, so a level's own effect does not count. The bar allows for the number of tokens, so
    the choice owes next to nothing to any one row's label."""
    (schema, rows), weights = problem.examples.table, problem.evidence
    levels = schema.column(column).levels
    numbers = np.nan_to_num(rows.X[:, column], nan=len(levels)).astype(np.intp)
    (present,) = np.nonzero(np.bincount(numbers, weights)[: len(levels)])
    chosen = draw_about(MAX_TEXTS, present)
    texts = [levels[number] for number in chosen]
    has_runs = sum(len(str(text).split()) for text in texts) < MAX_RUN_WORDS * len(texts)
    of_texts = [tokens_of(text, has_runs) for text in texts]
    counts = Counter(token for tokens in of_texts for token in tokens)
    common = sorted(token for token, count in counts.items() if 5 <= count <= len(texts) - 5)
    if not common:
        return []
    places = {token: place for place, token in enumerate(common)}
    pairs = [(places[x], i) for i, tokens in enumerate(of_texts) for x in tokens if x in places]
    has = sp.csr_array((np.ones(len(pairs)), np.transpose(pairs)), (len(common), len(texts)))
    totals = np.bincount(numbers, weights)[chosen]
    means = np.array(
        [np.bincount(numbers, weights * x)[chosen] / totals for x in _responses(problem, weights)]
    )
    means -= means.mean(axis=1, keepdims=True)
    sizes = has.sum(axis=1)[:, np.newaxis]
    # A rare class or a long tail makes a sum of few texts far from normal, hence the larger spread.
    spreads = np.maximum(sizes * means.var(axis=1), has @ means.T**2 / 2) * (1 - sizes / len(texts))
    scores = (np.abs(has @ means.T) / np.sqrt(spreads + 1e-300)).max(axis=1)
    bar = -ndtri(0.001 / (len(common) * len(means)))
    if scores.max() <= bar:
        return []
    order = np.lexsort((-sizes[:, 0], -scores * (scores > bar)))  # and then the commonest
    n_kept = min(
        max(4 * np.count_nonzero(scores > bar), 32), MAX_TOKENS, TOKEN_CELLS // rows.size + 8
    )
    return [Words((column,), tuple(common[place] for place in order[:n_kept]), bool(has_runs))]


def features_on_sight(problem: Problem, is_free: Array) -> list[Feature]:
    """`is_free` marks the columns that features may be made from."""
    (schema, rows), made = problem.examples.table, []
    is_counted = problem.weights > 0
    for index, column in schema.special.items():
        if is_free[index] and column.kind in (DATE, INSTANT):
            made += _date_parts(index, rows.X[is_counted, index].astype(np.float64))
        least = max(MIN_TEXT_LEVELS, np.count_nonzero(is_counted) / MAX_ROWS_A_TEXT)
        if (
            column.is_text
            and column.has_text
            and schema.kinds[index]
            and len(column.levels) > least
        ):
            made += _words(problem, index)
    return made


def lines_for(problem: Problem, columns: tuple[int, ...], is_trained: Array) -> list[Line]:
    """A ridge regression for each response."""
    (rows,) = np.nonzero(is_trained & (problem.weights > 0))
    rows = draw_about(MAX_TRIAL_ROWS, rows)
    cells = problem.examples.table.rows.X[np.ix_(rows, np.array(columns))].astype(np.float64)
    weights, is_present = problem.weights[rows], ~np.isnan(cells)
    with np.errstate(all="ignore"):
        centres = np.nan_to_num(
            np.nansum(cells, axis=0) / is_present.sum(axis=0), posinf=0, neginf=0
        )
        cells = np.where(is_present, cells - centres, 0)
        scales = np.sqrt((cells**2).mean(axis=0))
    is_usable = (scales > 1e-100) & (scales < 1e100)
    scales = np.where(is_usable, scales, 1)
    inputs = cells * (is_usable * np.sqrt(weights)[:, np.newaxis] / scales)
    responses = _responses(problem, problem.weights * is_trained)[:, rows] * np.sqrt(weights)
    responses /= np.abs(responses).max(axis=1, keepdims=True) + 1e-300
    squares = inputs.T @ inputs + np.eye(len(columns)) * len(columns) / 10
    # Rounded, so that the last bits of a threaded product do not reach the model.
    found = np.linalg.solve(squares, inputs.T @ responses.T).T.astype(np.float32)
    fixed = columns, tuple(centres.tolist()), tuple(scales.tolist())
    return [Line(*fixed, tuple(x)) for x in found.tolist()]


def _pairs(problem: Problem, leading: list[int]) -> list[Feature]:
    """Of columns, which come in the order of their gains."""
    (schema, rows), made = problem.examples.table, list[Feature]()
    X = rows.X[problem.weights > 0]
    numbers = [
        x for x in leading if schema.column(x).kind == NUMBER and len(np.unique(X[:1000, x])) > 2
    ]
    for pair in combinations(numbers[:N_NUMBERS], 2):
        with np.errstate(all="ignore"):
            low, high = sorted(np.nanstd(X[:, pair].astype(np.float64), axis=0))
        made += [Pair(pair, sign) for sign in ("+-*/" if high < 10 * low else "*/")]
    dates = [x for x in leading if schema.column(x).kind in (DATE, INSTANT)]
    return made + [Pair(pair, "-") for pair in combinations(dates[:N_NUMBERS], 2)]


def _crosses(problem: Problem, leading: list[int]) -> list[Feature]:
    schema, made = problem.examples.table.schema, list[Feature]()
    categories = [x for x in leading if schema.kinds[x]]
    for size, n_columns in CROSSED.items():
        crosses = (Cross(x, ()) for x in combinations(categories[:n_columns], size))
        made += [x for x in crosses if math.prod(x.bases(schema)) <= Cross.MAX_NUMBER]
    return [_for_rows(x, problem) for x in made]


def _series_numbers(problem: Problem, columns: Iterable[int]) -> list[Feature]:
    """Columns of many whole numbers that come round again, as those of a panel's series do. One
    that runs on with the time would have only new levels in later rows."""
    (schema, rows), made = problem.examples.table, list[Feature]()
    if problem.timeline is None or sp.issparse(rows.X):
        return made
    times = problem.timeline.times
    middle, late = np.nanquantile(times, [0.5, 0.9])
    for column in (x for x in columns if schema.column(x).kind == NUMBER):
        feature = Numbered((column,), ())
        numbers = feature.numbers_of(rows.X[:, [column]], schema)
        known = np.unique(numbers[(times <= middle) & (numbers >= 0)])
        if len(known) > FEW_LEVELS and np.isin(numbers[times >= late], known).mean() > KNOWN_SHARE:
            made.append(_for_rows(feature, problem))
    return made


def _for_rows(feature: Feature, problem: Problem) -> Feature:
    """A cross takes the combinations that these rows have, or the commonest of them."""
    if not isinstance(feature, Cross):
        return feature
    schema, rows = problem.examples.table
    numbers = feature.numbers_of(rows.X[:, feature.columns], schema)[problem.weights > 0]
    numbers, counts = np.unique(numbers[numbers >= 0], return_counts=True)
    commonest = numbers[np.argsort(-counts, kind="stable")[:MAX_COMBINATIONS]]
    return replace(feature, numbers=tuple(np.sort(commonest).tolist()))


def _trial_on(whole: Problem) -> tuple[Problem, Fold] | None:
    """A sample of the rows, some of which are held out. None if they are too few to tell."""
    sample = draw_about(MAX_TRIAL_ROWS, np.flatnonzero(whole.weights), whole.seed)
    problem = replace(whole, examples=whole.examples.take(sample))
    if problem.examples.validation.n_units < MIN_TRIAL_UNITS:
        return None
    is_tested = problem.examples.validation.hold_out(TRIAL_SHARE, problem.seed + 1)
    return problem, Fold(~is_tested, np.flatnonzero(is_tested))


def loss_for_means(whole: Problem, deadline: Deadline) -> Objective:
    """Poisson's loss estimates the same means as the squared error, but by factors. So it serves a
    small series as well as a large one, and takes its place for amounts that vary widely,
    unless held-out rows clearly favour sums."""
    y = whole.examples.target.y[0, whole.weights > 0]
    if (
        y.min() < 0
        or len(np.unique(y[:1000])) < 3
        or not y.std() > y.mean() / 2
        or (trial := _trial_on(whole)) is None
    ):
        return whole.loss
    (problem, fold), schema = trial, whole.examples.table.schema
    # Where the trees cannot tell the series apart, neither loss shows its worth.
    series = _series_numbers(whole, range(schema.n_features))[:N_NUMBERS]
    problem = widened(problem, Features(schema, tuple(series)))
    y, tables = problem.examples.target.y[0, fold.tested], problem.tables_for([fold])

    def badness(loss: Objective, n_threads: int) -> float:
        """The absolute error of the square roots, which a few large rows cannot rule."""
        boosters = FoldBoosters(
            replace(problem, loss=loss, n_threads=n_threads), TRIAL, [fold], tables
        )
        scores = boosters.grow(deadline.share(0.5)).scores[0, fold.tested]
        errors = np.sqrt(np.maximum(loss.link(scores), 0)) - np.sqrt(y)
        return float(np.average(np.abs(errors), weights=problem.evidence[fold.tested]))

    of_factors, of_sums = side_by_side(badness, [Poisson(), whole.loss], whole.n_threads)
    return Poisson() if (1 - CLEAR_LEAD) * of_factors < of_sums else whole.loss


def features_on_trial(
    whole: Problem, made: list[Feature], is_free: Array, deadline: Deadline
) -> tuple[list[Feature], tuple[int, ...]]:
    """Grow a quick booster without candidates, one with those of numbers, and one with crosses.
    Return what each that held-out rows favour used most; and the columns of a line, if any."""
    if (trial := _trial_on(whole)) is None:
        return [], ()
    problem, fold = trial
    (schema, rows), _, validation = problem.examples
    is_tested = ~fold.is_trained

    def attempt(candidates: list[Feature], share: float, n_threads: int) -> tuple[Floats, Floats]:
        own, features = (
            replace(problem, n_threads=n_threads),
            Features(schema, (*made, *candidates)),
        )
        found = FoldBoosters(widened(own, features), TRIAL, [fold]).grow(deadline.share(share))
        y = problem.examples.target.y[0, is_tested]
        return found.gains()[0], problem.loss.of_rows(y, found.scores[:, is_tested])

    gains, losses = attempt([], 0.3, whole.n_threads)
    if deadline.left < 0:
        return [], ()
    gains = gains[: schema.n_features] * is_free
    by_gain = np.argsort(-gains, kind="stable").tolist()
    leading = [x for x in by_gain if gains[x] > 0]
    numbers = [x for x in by_gain if is_free[x] and schema.column(x).kind == NUMBER]
    in_line = tuple(sorted(numbers[: min(MAX_LINE_COLUMNS, rows.size // 10)]))
    lines = lines_for(problem, in_line, fold.is_trained) if len(in_line) > 1 else []

    def shares_of(candidates: list[Feature], n_threads: int) -> Floats:
        """Of all gains, or zeros if the held-out loss is no lower for them."""
        if deadline.left > 0:
            gains, new_losses = attempt(candidates, 0.6, n_threads)
            savings = (losses - new_losses) * problem.evidence[is_tested]
            saved = np.bincount(validation.unit_of_rows[is_tested], savings)
            if saved.sum() > LEAST_EVIDENCE * math.hypot(*saved):
                return gains[-len(candidates) :] / gains.sum()
        return np.zeros(len(candidates))

    pairs, gainful = _pairs(problem, leading), [x for x in numbers if gains[x] > 0]
    crosses = _crosses(problem, leading) + _series_numbers(whole, gainful[:N_NUMBERS])
    kinds = [[*pairs, *lines], crosses]
    found = iter(side_by_side(shares_of, [x for x in kinds if x], whole.n_threads))
    of_numbers, of_crosses = (next(found) if x else np.empty(0) for x in kinds)
    kept = _most_used(pairs, of_numbers[: len(pairs)])
    kept += [_for_rows(x, whole) for x in _most_used(crosses, of_crosses)]
    return kept, in_line if of_numbers[len(pairs) :].sum() > LEAST_SHARE else ()


def _most_used(candidates: list[Feature], shares: Floats) -> list[Feature]:
    places = np.sort(np.argsort(-shares, kind="stable")[:MAX_KEPT])
    return [candidates[place] for place in places if shares[place] > LEAST_SHARE]
