"""Keep a booster's shards on Dask's workers, as actors, whose calls pass the scheduler by."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from .._engine.booster.baseline import MAX_SAMPLED_LEAVES
from .._extras import import_extra
from .._model.bags import draw_seed, tree_seeds
from .._model.record import Fitted
from .._tasks.objectives import Objective
from .._training.boosting.booster import Booster
from .._training.boosting.shards import Layout, Piece, Shard, SharedBooster
from .._training.boosting.trainer import AUTO_STOPPING_ROWS, BoosterTrainer
from .._types import Array, Data
from ._table import Agreed, Cluster, DaskTable, Partition, delayed, examples_of, held

SAMPLE_ROWS, LEAST_SAMPLE_ROWS = 200_000, 1_000
MAX_RESTARTS = 3
POLL_SECONDS = 1.0  # between two checks that the workers live


def _bin(
    partition: Partition, drawn: tuple[int, int], shared: tuple[Agreed, Layout, Objective]
) -> Piece:
    """Without the rows that the client holds."""
    (X, y, weights, _), ((schema, task), layout, objective) = partition, shared
    target = task.target(task.read(y, len(weights)), weights)
    is_kept = target.weights > 0
    is_kept[partition.drawn(*drawn)] = False
    piece = Piece(layout.bins_of(schema.encode(X).X), objective.targets_of(target), target.weights)
    for head, own, _ in objective.heads(piece.y):
        head.check(own, piece.weights, is_whole=False)
    return Piece(*(x.compress(is_kept, axis=-1) for x in piece))


def _measure(piece: Piece) -> tuple[int, Array]:
    return len(piece.weights), piece.bins.max(axis=1, initial=0)


class ClusterBooster(SharedBooster):
    """After the loss of a worker, all shards are made again, and add the trees so far."""

    def spread(self, table: DaskTable, drawn: list[Any], n_shards: int, cluster: Cluster) -> None:
        self.cluster, self.n_shards, self.n_restarts = cluster, n_shards, 0
        layout, task = Layout.of(self.table), table.agreed.task
        shared = held((table.agreed, layout, self.objective))
        graphs = [delayed(_bin)(*x, shared) for x in zip(table.parts, drawn, strict=True)]
        pieces = cluster.client.compute(graphs)
        sizes, greatest = zip(
            *cluster.client.gather(cluster.client.map(_measure, pieces)), strict=True
        )
        self.graphs, pieces = (
            [x for x, n in zip(y, sizes, strict=True) if n] for y in (graphs, pieces)
        )
        start = self.start
        if task.labels:  # a sample may lack a rare class
            start = self.objective.start(np.arange(len(table.totals), dtype=float), table.totals)
        self.join(layout.reaching(np.max(greatest, axis=0)), start, sum(sizes), self._ask)
        self._start_shards(pieces)

    def _start_shards(self, pieces: list[Any]) -> None:
        client, common = self.cluster.client, (self.layout, self.rules, self.objective, self.start)
        workers = sorted(client.nthreads())
        if not workers:
            raise RuntimeError("The cluster has no workers left.")
        self.futures = [
            client.submit(
                Shard,
                pieces[number :: self.n_shards],
                *common,
                number + 1,
                self.cluster.n_threads,
                actor=True,
                pure=False,
                workers=workers[number % len(workers)],
                allow_other_workers=True,
            )
            for number in range(min(self.n_shards, len(pieces)))
        ]
        self.actors, self.n_told = [future.result() for future in self.futures], 0
        self.workers = {x for some in client.who_has(self.futures).values() for x in some}

    def _ask(self, method: str, *arguments: Any) -> Callable[[], list[Any]]:
        if any(future.status != "finished" for future in self.futures):
            raise ConnectionError("A shard was lost.")
        calls = [getattr(actor, method)(*arguments) for actor in self.actors]
        return lambda: list(map(self._result_of, calls))

    def _result_of(self, call: Any) -> Any:
        while True:
            try:
                return call.result(POLL_SECONDS)
            except TimeoutError:
                if call.done() or not self.workers <= set(self.cluster.client.nthreads()):
                    raise ConnectionError("A worker has stopped answering.") from None

    def grow_round(self) -> None:
        while True:
            try:
                return super().grow_round()
            except (OSError, CancelledError) as error:
                if self.n_restarts == MAX_RESTARTS:
                    raise RuntimeError(
                        f"The fit lost a worker {MAX_RESTARTS + 1} times. They may lack memory: "
                        "see their logs."
                    ) from error
            self.n_restarts += 1
            self.release()
            self._start_shards(self.cluster.client.compute(self.graphs))

    def release(self) -> None:
        futures, self.futures, self.actors = getattr(self, "futures", []), [], []
        self.cluster.client.cancel(futures)


def _refuse_what_needs_all_rows(trainer: BoosterTrainer) -> None:
    refused = {
        "a ranker": trainer.objective is not None and trainer.objective.is_by_group,
        "subsample=1.0": trainer.subsample == 1,
        "multi_strategy='multi_output_tree'": trainer.multi_strategy == "multi_output_tree",
        f"trees of over {MAX_SAMPLED_LEAVES} leaves": (trainer.max_leaf_nodes or np.inf)
        > MAX_SAMPLED_LEAVES,
        "a time_column": trainer.time_column not in ("auto", None),
    }
    for what, is_asked in refused.items():
        if is_asked:
            raise ValueError(f"distributed.fit cannot take {what}. Fit on one machine instead.")


def fit_booster(
    trainer: BoosterTrainer,
    vectors: tuple[Data, ...],
    sample_rows: int | None,
    n_shards: int | None,
) -> Fitted:
    _refuse_what_needs_all_rows(trainer)
    table, cluster = DaskTable(trainer, *vectors), Cluster.current()
    if table.agreed.schema.was_sparse:
        raise ValueError(
            "distributed.fit cannot boost on a sparse table. Fit on one machine instead."
        )
    first, *seeds = tree_seeds(draw_seed(trainer.random_state), 1 + len(table.parts))
    shares = table.shares(max(sample_rows or SAMPLE_ROWS, LEAST_SAMPLE_ROWS), [first])
    (pieces,) = import_extra("dask", "dask").compute(*table.samples(shares, seeds))
    examples = examples_of(pieces, table.agreed)
    if examples.table.rows.size == table.n_rows:
        return trainer.fit(examples)

    stops_early = trainer.early_stopping
    if stops_early == "auto":
        stops_early = table.n_rows > AUTO_STOPPING_ROWS and bool(trainer.usable_scorers)
    with ExitStack() as stack:
        if cluster.client is None:
            local = {"processes": False, "dashboard_address": None, "set_as_default": False}
            client = stack.enter_context(import_extra("distributed", "dask").Client(**local))
            cluster = cluster._replace(client=client)

        def new_booster(*arguments: Any) -> Booster:
            if not arguments[0].sources:  # no column varies
                return Booster(*arguments)
            booster, drawn = ClusterBooster(*arguments), list(zip(shares[:, 0], seeds, strict=True))
            stack.callback(booster.release)
            booster.spread(table, drawn, n_shards or cluster.n_workers, cluster)
            return booster

        model, record = replace(
            trainer, early_stopping=stops_early, time_column=None, new_booster=new_booster
        ).fit(examples)
    totals = (np.full(model.forest.width, model.forest.trees[0].covers()[0]),)
    forest = replace(model.forest, totals=totals, n_counted=table.n_rows)
    return Fitted(replace(model, parts=(model.parts[0]._replace(forest=forest),)), record)
