"""Every term's unscaled columns, at single cells for training or in blocks for the map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numba import njit

from prospect.evidence.store import Stored
from prospect.gis.coarse import Coarse
from prospect.gis.grid import TILE, Grid, Window
from prospect.gis.tiles import Tiles
from prospect.model.neighbourhood import neighbourhoods
from prospect.model.terms import Term, column_ranges
from prospect.workers import Workers

_BLOCK = 128  # its columns stay in the processor's cache


@dataclass(frozen=True)
class _Part:
    term: Term
    columns: slice
    band: int
    unit_columns: np.ndarray | None  # for each class code, its column or -1
    field: Coarse | None


class Stack:
    def __init__(self, terms: Sequence[Term], layers: Sequence[Stored], grid: Grid, workers: Workers) -> None:
        named = {layer.name: layer for layer in layers}
        self.terms, self.width = tuple(terms), sum(term.width for term in terms)
        self.tiles = {term.layer: named[term.layer].tiles for term in terms}
        wide = [term for term in terms if term.metres]
        by_feature = [list(own) for _, own in groupby(wide, lambda term: (term.layer, term.feature))]
        jobs = [(own, self.tiles[own[0].layer], *_locate(own[0], named)) for own in by_feature]
        found = workers.map("Describing neighbourhoods", _fields, grid, jobs) if jobs else []
        fields = dict(zip(wide, (field for own in found for field in own), strict=True))
        self.parts = [
            _Part(term, columns, *_locate(term, named), fields.get(term))
            for term, columns in zip(terms, column_ranges(terms), strict=True)
        ]

    @property
    def by_unit(self) -> np.ndarray:
        return np.repeat([term.by_unit for term in self.terms], [term.width for term in self.terms])

    def has_evidence(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Which cells have a value in any feature that is in use."""
        return ~np.isnan(self.at(rows, cols)[self.own_columns()]).all(axis=0)

    def own_columns(self, layer: str | None = None) -> list[int]:
        """One column for each feature, of one layer or of all, that is NaN just where the feature is."""
        return [
            part.columns.start for part in self.parts if not part.field and layer in (None, part.term.layer)
        ]

    def known_by_layer(self, columns: np.ndarray) -> dict[str, np.ndarray]:
        return {layer: ~np.isnan(columns[self.own_columns(layer)]).all(axis=0) for layer in self.tiles}

    def at(
        self, rows: np.ndarray, cols: np.ndarray, stored: dict[str, np.ndarray] | None = None
    ) -> np.ndarray:
        """(columns, n), with NaN for gaps. `stored` saves reading these cells again."""
        stored = stored or {name: tiles.at(rows, cols) for name, tiles in self.tiles.items()}
        out = np.empty((self.width, 1, len(rows)), np.float32)
        for part in self.parts:
            if part.field:
                out[part.columns, 0] = part.field.at(rows, cols)
            _finish(part, stored[part.term.layer][part.band][None], out[part.columns])
        return out[:, 0]

    def blocks(self, window: Window, wanted: np.ndarray) -> Iterator[tuple[Window, np.ndarray]]:
        """Small windows that hold a `wanted` cell, each with (columns, cells) that the next overwrites."""
        buffer = np.empty(self.width * _BLOCK**2, np.float32)
        for tile in window.snapped(TILE).split(TILE, TILE):
            piece = tile.overlap(window)
            if piece is None or not wanted[piece.within(window)].any():
                continue
            stored = {name: tiles.read(piece) for name, tiles in self.tiles.items()}
            for block in piece.split(_BLOCK, _BLOCK):
                if wanted[block.within(window)].any():
                    out = buffer[: self.width * block.height * block.width].reshape(-1, *block.shape)
                    rows, cols = block.within(piece)
                    for part in self.parts:
                        if part.field:
                            part.field.read(block, out[part.columns])
                        _finish(part, stored[part.term.layer][part.band, rows, cols], out[part.columns])
                    yield block, out.reshape(self.width, -1)


def values_at(
    layers: Sequence[Stored], cells: tuple[np.ndarray, np.ndarray], workers: Workers
) -> dict[str, np.ndarray]:
    """Each layer's (features, n) at cells spread over every tile, which is a whole pass over the disk."""
    found = workers.map("Sampling the ground", _values_at, cells, [layer.tiles for layer in layers])
    return {layer.name: values for layer, values in zip(layers, found, strict=True)}


def _values_at(cells: tuple[np.ndarray, np.ndarray], tiles: Tiles) -> np.ndarray:
    return tiles.at(*cells)


def _locate(term: Term, layers: dict[str, Stored]) -> tuple[int, np.ndarray | None]:
    features = layers[term.layer].features
    band = [feature.name for feature in features].index(term.feature)
    columns = {unit: column for column, unit in enumerate(term.units)}
    return band, np.array([columns.get(unit, -1) for unit in features[band].classes]) if columns else None


def _fields(grid: Grid, job: tuple[list[Term], Tiles, int, np.ndarray | None]) -> list[Coarse]:
    return neighbourhoods(*job, grid)


def _finish(part: _Part, cells: np.ndarray, out: np.ndarray) -> None:
    """Add what the cells' own values give; `out` already holds the term's field, if it has one."""
    if part.term.kind == "raw":
        out[0] = cells
    elif part.term.kind == "anomaly":
        np.subtract(cells, out[0], out=out[0])
    elif part.term.kind == "units" and part.unit_columns is not None:
        _one_hot(np.ascontiguousarray(cells), part.unit_columns, out)
    elif part.term.needs_cell and (gaps := np.isnan(cells)).any():
        out[:, gaps] = np.nan


@njit(cache=True, nogil=True)
def _one_hot(codes: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    flat = out.reshape(-1)
    for index in range(len(flat)):
        flat[index] = 0
    for i in range(codes.shape[0]):
        for j in range(codes.shape[1]):
            if codes[i, j] != codes[i, j]:
                for column in range(len(out)):
                    out[column, i, j] = np.nan
            elif columns[int(codes[i, j])] >= 0:
                out[columns[int(codes[i, j])], i, j] = 1
