"""Run one function over many pieces with Dask: on local threads, or on a cluster."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import prospect
from prospect.errors import InputError

Shared = TypeVar("Shared")
Piece = TypeVar("Piece")
Answer = TypeVar("Answer")
Progress = Callable[[str, int, int], None]  # the stage, pieces done, pieces in all
_CONNECT_SECONDS, _FIRST_WORKER_SECONDS = 10, 120


def _silent(stage: str, done: int, total: int) -> None:
    pass


def _unbox(box: Callable[[], Shared]) -> Shared:
    return box()


def _same(value: Shared) -> Shared:
    return value


@dataclass(frozen=True)
class Workers:
    count: int = 1
    client: Any = None  # a dask.distributed Client
    progress: Progress = _silent

    def map(
        self, stage: str, work: Callable[[Shared, Piece], Answer], shared: Shared, pieces: Sequence[Piece]
    ) -> list[Answer]:
        """`work(shared, piece)` for every piece, in order.

        `shared` travels to each worker once. Both must pickle. Answers are all held at once, so they
        should be small, and a piece may run twice if its worker dies.
        """
        self.progress(stage, 0, len(pieces))
        run = self._on_cluster if self.client else self._on_threads
        done = iter(range(1, len(pieces) + 1))
        return run(work, shared, pieces, lambda *_: self.progress(stage, next(done), len(pieces)))

    def _on_threads(self, work: Callable, shared: object, pieces: Sequence, tick: Callable) -> list:
        from concurrent.futures import ThreadPoolExecutor

        from dask.threaded import get

        graph = {f"piece-{number:08}": (partial(work, shared, piece),) for number, piece in enumerate(pieces)}
        # Leaving the pool waits for running pieces, so none writes after a failure is reported.
        with ThreadPoolExecutor(self.count) as pool:
            return list(get(graph, list(graph), pool=pool, callbacks=[(None, None, None, tick, None)]))

    def _on_cluster(self, work: Callable, shared: object, pieces: Sequence, tick: Callable) -> list:
        from distributed import KilledWorker, as_completed

        # A task, unlike scattered data, is made again if its worker dies. The box keeps Dask from
        # walking through every list and dataclass inside.
        sent = self.client.submit(_unbox, partial(_same, shared), pure=False)
        futures = [self.client.submit(partial(_swap, work, piece), sent, pure=False) for piece in pieces]
        try:
            for _ in as_completed(futures, with_results=True, loop=self.client.loop):
                tick()
            return self.client.gather(futures)
        except KilledWorker:
            raise InputError(
                "Dask workers kept dying on one piece of work, which usually means too little memory. "
                "Give each 2 GB a thread and run again; finished evidence is kept."
            ) from None
        finally:
            self.client.cancel(futures)

    def here(self) -> "Workers":
        """Threads on this machine, for work that is not worth sending away."""
        return Workers(self.count, None, self.progress)

    @contextmanager
    def joblib(self) -> Iterator[int]:
        """Send joblib's work to the same workers. Gives the `n_jobs` to ask for."""
        if self.client is None:
            yield self.count
            return
        from joblib import parallel_config

        with parallel_config("dask", client=self.client):
            yield -1

    def require_shared(self, path: Path) -> None:
        """Workers run our code and keep their tiles in the output folder, so all must have both."""
        if self.client is None:
            return
        if not all(self.client.run(os.path.exists, str(path), on_error="ignore").values()):
            raise InputError(
                f"Not every Dask worker can see {path.parent}. Put the output folder and the inputs on "
                "storage that the workers mount at the same path."
            )

        def installed() -> str | None:  # nested, so that it travels as code to a worker without Prospect
            return (
                importlib.import_module("prospect").__version__
                if importlib.util.find_spec("prospect")
                else None
            )

        if set(self.client.run(installed, on_error="ignore").values()) - {prospect.__version__}:
            raise InputError(
                f"Not every Dask worker has Prospect {prospect.__version__}. Install it on each."
            )


def _swap(work: Callable[[Shared, Piece], Answer], piece: Piece, shared: Shared) -> Answer:
    try:
        return work(shared, piece)
    except InputError as error:
        error.__context__ = None  # GDAL's errors do not pickle, and Dask would then send a bare Exception
        raise


def _callers_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].get_client()
    except ValueError:
        return None


@contextmanager
def start_workers(count: int | None, scheduler: str | None, progress: Progress | None) -> Iterator[Workers]:
    """The scheduler's workers, else those of the caller's own Client, else `count` threads."""
    from dask.system import CPU_COUNT

    if count is not None and count < 1:
        raise InputError(f"workers is {count}; it must be at least 1.")
    make = partial(Workers, count or CPU_COUNT, progress=_silent if progress is None else progress)
    if scheduler is None:
        yield make(_callers_client())
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except ImportError:
        raise InputError(
            'A scheduler needs dask.distributed: install with pip install ".[cluster]".'
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}). Check the address.") from None
    with client:
        workers = make(client)
        workers.progress("Waiting for a Dask worker", 0, 1)
        try:  # a task, because an adaptive cluster starts no worker until it has one
            client.submit(int, pure=False).result(_FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler at {scheduler} had no free worker for {_FIRST_WORKER_SECONDS} s. "
                "Start some with `dask worker`, or leave out --scheduler."
            ) from None
        yield workers
