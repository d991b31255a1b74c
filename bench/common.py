"""What the benchmarks share: their options, fair timing, and the record of results."""

import argparse
import json
import os
import platform
import sys
import time
from importlib import metadata
from pathlib import Path

import numpy as np

N_JOBS = 2
SETTLE_SECONDS = 0.02  # for the threads of the call before, which may spin after it has returned
PACKAGES = ["numpy", "scikit-learn", "scikit-learn-intelex", "onnxruntime", "shap", "dask"]
PACKAGES += ["catboost", "fastforest", "lightgbm", "quantile-forest", "scikit-survival"]
PACKAGES += ["xgboost-cpu", "optuna", "isotree", "coniferest", "econml", "comprisk"]


def machine():
    info = Path("/proc/cpuinfo")
    models = (
        [x for x in info.read_text().splitlines() if "model name" in x] if info.exists() else []
    )
    installed = {dist.name.replace("_", "-"): dist.version for dist in metadata.distributions()}
    return {
        "processor": models[0].partition(": ")[2] if models else platform.processor(),
        "cpus": os.cpu_count(),
        "python": platform.python_version(),
        **{name: installed.get(name) for name in PACKAGES},
    }


def run(description, sections):
    """Run the sections that the command line asks for. Each returns tables by title, and a table
    is a dict of rows. One that raises FileNotFoundError or ImportError is named as skipped."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, help="the data folder that docs/benchmarks.md describes"
    )
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--repeats", type=int, help="fewer is quicker and rougher")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        try:
            tables = sections[name](options)
        except (FileNotFoundError, ImportError) as error:
            skip(name, error)
            continue
        for title, table in tables.items():
            print(f"\n{title}\n\n{markdown(table)}\n", flush=True)
        record = json.dumps({"machine": machine(), "tables": tables}, indent=1, default=float)
        (options.out / f"{Path(sys.argv[0]).stem}-{name}.json").write_text(record, encoding="utf-8")


def skip(name, why):
    print(f"Skipped {name}: {why}", flush=True)


def markdown(table):
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    for name, row in table.items():
        cells = (row.get(column, "") for column in columns)
        lines.append([str(name), *(f"{x:.4g}" if isinstance(x, float) else str(x) for x in cells)])
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def timed(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def race(calls, repeats, seconds=0.0):
    """Each call's median time. They take turns, so that a slow spell falls on all alike. In a
    turn, a quick call is repeated for `seconds`."""
    times = {name: [] for name in calls}
    for _ in range(repeats):
        for name, call in calls.items():
            time.sleep(SETTLE_SECONDS)
            turn = [timed(call)[0]]
            while sum(turn) < seconds:
                turn.append(timed(call)[0])
            times[name] += turn
    return {name: float(np.median(x)) for name, x in times.items()}


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def with_ratios(times):
    """Add each column's time as a multiple of the first one's, and the geometric means."""
    table = {}
    for name, row in times.items():
        first, *others = row
        table[name] = {f"{x} s": row[x] for x in row}
        table[name] |= {f"{x} / {first}": row[x] / row[first] for x in others}
    return with_means(table)


def with_means(table):
    columns = next(iter(table.values()), ())
    return table | {
        "geometric mean": {x: geometric_mean(row[x] for row in table.values()) for x in columns}
    }
