"""A raster kept on disk as plain tiles, so that it is derived once and never held whole."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numba import njit

from prospect.gis.grid import TILE, Window


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """A name to write to, which becomes `path` once the writing is done."""
    partial = path.with_name(f"{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def checksum(values: np.ndarray) -> str:
    """Of a contiguous float32 array. It shows accidents, at the speed of memory."""
    return f"{values.dtype} {values.shape} {_total(values.reshape(-1).view(np.uint32))}"


@njit(cache=True, nogil=True)
def _total(words: np.ndarray) -> np.uint64:
    total = np.uint64(0)
    for index in range(len(words)):
        total += words[index]
    return total


@dataclass(frozen=True)
class Tiles:
    """Arrays of (bands, height, width), one for each of `windows`. Other ground reads as `blank`."""

    folder: Path
    windows: tuple[Window, ...]
    bands: int = 1
    blank: float | bool = np.nan

    def path(self, tile: Window) -> Path:
        return self.folder / f"{tile.row}_{tile.col}.npy"

    def save(self, tile: Window, values: np.ndarray) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        values = np.ascontiguousarray(values).reshape(self.bands, *tile.shape)
        with whole_or_nothing(self.path(tile)) as partial, partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(values))
            file.write(values.data)  # np.save would report a full disk without its error number

    def load(self, tile: Window) -> np.ndarray:
        """Mapped, not read: only the cells that are used cost anything."""
        return np.asarray(np.load(self.path(tile), mmap_mode="c"))

    def checksum(self, tile: Window) -> str | None:
        try:
            return checksum(self.load(tile))
        except (OSError, EOFError, ValueError, SyntaxError, TokenError):  # NumPy parses the header as Python
            return None

    def _blanks(self, *shape: int) -> np.ndarray:
        return np.full((self.bands, *shape), self.blank, bool if self.blank is False else np.float32)

    def read(self, window: Window) -> np.ndarray:
        parts = [(tile, part) for tile in self.windows if (part := tile.overlap(window))]
        if parts and parts[0][1] == window:
            return self.load(parts[0][0])[:, *window.within(parts[0][0])]
        values = self._blanks(*window.shape)
        for tile, part in parts:
            values[:, *part.within(window)] = self.load(tile)[:, *part.within(tile)]
        return values

    def at(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """(bands, n) values at single cells, which need not be on the grid. Tiles must be the grid's own."""
        values = self._blanks(len(rows))
        keys = rows // TILE * 2**32 + cols // TILE
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        for tile in self.windows:
            key = tile.row // TILE * 2**32 + tile.col // TILE
            here = order[slice(*np.searchsorted(keys, [key, key + 1]))]
            here = here[(rows[here] < tile.row + tile.height) & (cols[here] < tile.col + tile.width)]
            if len(here):
                values[:, here] = self.load(tile)[:, rows[here] - tile.row, cols[here] - tile.col]
        return values
