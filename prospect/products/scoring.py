"""Score the study area in chunks, and turn scores into ranks by area."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numba import njit

from prospect.evidence.store import Stored
from prospect.evidence.study_area import StudyArea
from prospect.gis.grid import Window
from prospect.gis.tiles import Tiles
from prospect.model.stack import Stack
from prospect.model.trained import Model
from prospect.workers import Workers

GAP, UNFAMILIAR = 1, 2  # flags that add up to a cell's support class
_LEVELS = 2**20
_SCORE, _SPREAD, _FLAGS = range(3)


@dataclass(frozen=True)
class Scored:
    """Raw scores on disk, with the table that ranks them."""

    area: StudyArea
    tiles: Tiles
    lowest: float
    step: float
    share_below: np.ndarray

    def _ranked(self, scores: np.ndarray) -> np.ndarray:
        return _look_up(np.ascontiguousarray(scores), self.lowest, self.step, self.share_below)

    def rank(self, window: Window) -> np.ndarray:
        return self._ranked(self.tiles.read(window)[_SCORE])

    def uncertainty(self, window: Window) -> np.ndarray:
        """How far the rank moves, either way, within one standard deviation of the members' scores."""
        score, spread, _ = self.tiles.read(window)
        return (self._ranked(score + spread) - self._ranked(score - spread)) / 2

    def support(self, window: Window) -> np.ndarray:
        return self.tiles.read(window)[_FLAGS]


@dataclass(frozen=True)
class _Job:
    model: Model
    stack: Stack
    layers: list[Stored]
    mask: Tiles
    out: Tiles


def score_area(
    model: Model,
    stack: Stack,
    layers: list[Stored],
    area: StudyArea,
    out: Path,
    workers: Workers,
    *,
    chunk: int,
    with_trust: bool,
) -> Scored:
    """`with_trust` also keeps what uncertainty and support are made from."""
    chunks = area.chunks(chunk)
    job = _Job(model, stack, layers, area.mask, Tiles(out, (), 3 if with_trust else 1))
    ranges = workers.map("Scoring the ground", _score_chunk, job, chunks)
    tiles = Tiles(
        out, tuple(each for each, found in zip(chunks, ranges, strict=True) if found), job.out.bands
    )
    lowest, highest = float(min(r[0] for r in ranges if r)), float(max(r[1] for r in ranges if r))
    step = (highest - lowest) / (_LEVELS - 1) or 1.0
    shares = [
        tiles.windows[first :: workers.count] for first in range(min(workers.count, len(tiles.windows)))
    ]
    areas = np.sum(workers.map("Ranking", _area_by_level, (area, tiles, lowest, step), shares), axis=0)
    below = (np.cumsum(areas) - areas) / areas.sum()
    # Rounded to a millionth, which compresses better and is finer than any use of the map.
    return Scored(area, tiles, lowest, step, (np.floor(below * _LEVELS) / _LEVELS).astype(np.float32))


def _score_chunk(job: _Job, chunk: Window) -> tuple[float, float] | None:
    """The chunk's lowest and highest score, if it has any."""
    model, inside = job.model, job.mask.read(chunk)[0]
    if not inside.any():
        return None
    out = np.full((job.out.bands, *chunk.shape), np.nan, np.float32)
    for block, columns in job.stack.blocks(chunk, inside):
        target = out[:, *block.within(chunk)]
        gaps = model.scaling.apply(columns)
        target[_SCORE] = model.score.score_columns(columns).reshape(block.shape)
        if len(out) > 1:
            target[_SPREAD] = model.spread(columns).reshape(block.shape)
            target[_FLAGS] = (GAP * gaps + UNFAMILIAR * model.is_unfamiliar(columns)).reshape(block.shape)
    if len(out) > 1:
        beyond = _beyond_training(job, chunk) & (out[_FLAGS] < UNFAMILIAR)
        out[_FLAGS] += np.float32(UNFAMILIAR) * beyond
    np.copyto(out, np.nan, where=~inside)
    job.out.save(chunk, out)
    return np.fmin.reduce(out[_SCORE], axis=None), np.fmax.reduce(out[_SCORE], axis=None)


def _beyond_training(job: _Job, chunk: Window) -> np.ndarray:
    """Ranking hides how far past its training range a value lies, so the values themselves are judged."""
    beyond = np.zeros(chunk.shape, bool)
    for layer in job.layers:
        known = job.model.layers[layer.name].features
        for feature, values in zip(layer.features, layer.tiles.read(chunk), strict=True):
            if (seen := known.get(feature.name)) is None:
                continue
            if not seen.units:
                beyond |= seen.far_outside(values)
            elif unseen := np.flatnonzero(~np.isin(feature.classes, seen.units)).tolist():
                beyond |= np.isin(values, unseen)
    return beyond


def _area_by_level(setting: tuple[StudyArea, Tiles, float, float], chunks: tuple[Window, ...]) -> np.ndarray:
    area, tiles, lowest, step = setting
    totals = np.zeros(_LEVELS)
    for chunk in chunks:
        # Whole numbers add up exactly, in any order, so the chunking cannot change a rank.
        sizes = np.round(area.grid.areas(chunk) / area.grid.cell_metres**2 * 4096)
        _tally(tiles.load(chunk)[_SCORE], np.broadcast_to(sizes, chunk.shape), lowest, step, totals)
    return totals


@njit(inline="always")
def _level(score: float, lowest: float, step: float) -> int:
    return min(max(int((score - lowest) * (1 / step)), 0), _LEVELS - 1)


@njit(cache=True, nogil=True, error_model="numpy")
def _tally(scores: np.ndarray, sizes: np.ndarray, lowest: float, step: float, totals: np.ndarray) -> None:
    for row in range(len(scores)):
        for col, score in enumerate(scores[row]):
            if score == score:
                totals[_level(score, lowest, step)] += sizes[row, col]


@njit(cache=True, nogil=True, error_model="numpy")
def _look_up(scores: np.ndarray, lowest: float, step: float, share_below: np.ndarray) -> np.ndarray:
    ranks = np.empty_like(scores)
    for row in range(len(scores)):
        for col, score in enumerate(scores[row]):
            ranks[row, col] = share_below[_level(score, lowest, step)] if score == score else np.nan
    return ranks
