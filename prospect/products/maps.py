"""The rasters that a run writes, and small pictures of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from prospect.evidence.layer import Feature
from prospect.evidence.store import Stored
from prospect.gis.cog import BandInfo, Colour, write_cog
from prospect.gis.grid import Grid, Window
from prospect.gis.tiles import Tiles
from prospect.products.palette import PRIORITY_COLOURS, SUPPORT_COLOURS, class_colours, unit_colours
from prospect.products.scoring import Scored
from prospect.workers import Workers

PRIORITY_CUTS = np.array([0.8, 0.9, 0.95, 0.99], np.float32)
PRIORITIES = (
    "Background (lowest 80%)",
    "Low (top 20%)",
    "Moderate (top 10%)",
    "High (top 5%)",
    "Very high (top 1%)",
)
SUPPORTS = (
    "Supported",
    "Evidence missing",
    "Unlike the training data",
    "Evidence missing, and unlike the training data",
)


@dataclass(frozen=True)
class Map:
    """One band, ready to be written or drawn."""

    name: str  # its file is <name>.tif
    band: BandInfo
    grid: Grid
    windows: Sequence[Window]  # all else is nodata
    read: Callable[[Window], np.ndarray]

    def cropped(self, box: Window) -> "Map":
        parts = [part.shifted(-box.row, -box.col) for each in self.windows if (part := each.overlap(box))]
        return replace(
            self,
            grid=self.grid.part(box),
            windows=parts,
            read=lambda window: self.read(window.shifted(box.row, box.col)),
        )

    def picture(self, side: int) -> tuple[np.ndarray, Grid]:
        """Every n-th cell, at most `side` each way, and the grid that the picture covers."""
        step = -(-max(self.grid.shape) // side)
        coarse = self.grid.coarser(step)
        values = np.full(coarse.shape, np.nan, np.float32)
        for window in self.windows:
            top, left = (step // 2 - window.row) % step, (step // 2 - window.col) % step
            part = self.read(window)[top::step, left::step]
            place = Window((window.row + top) // step, (window.col + left) // step, *part.shape)
            values[place.within(coarse.whole)] = part
        return values, coarse


def _legend(names: Sequence[str], colours: Sequence[Colour], first: int) -> dict[int, tuple[str, Colour]]:
    return dict(enumerate(zip(names, colours, strict=True), first))


def _priority(scored: Scored, window: Window) -> np.ndarray:
    rank = scored.rank(window)
    return rank * 0 + sum(((rank >= cut).view(np.uint8) for cut in PRIORITY_CUTS), np.uint8(1))


def result_maps(scored: Scored, title: str) -> list[Map]:
    """Prospectivity, then priority classes, uncertainty and support if they were scored."""
    band = partial(BandInfo, tags={"TITLE": title})
    on_grid = partial(Map, grid=scored.area.grid, windows=scored.area.mask.windows)
    maps = [
        on_grid(
            "prospectivity",
            band("Prospectivity: share of the study area that scores lower"),
            read=scored.rank,
        ),
        on_grid(
            "classes",
            band("Priority class", classes=_legend(PRIORITIES, PRIORITY_COLOURS, 1)),
            read=partial(_priority, scored),
        ),
        on_grid(
            "uncertainty",
            band("Uncertainty: spread of the rank across the ensemble"),
            read=scored.uncertainty,
        ),
        on_grid(
            "support", band("Support", classes=_legend(SUPPORTS, SUPPORT_COLOURS, 0)), read=scored.support
        ),
    ]
    return maps if scored.tiles.bands > 1 else maps[:1]


def unit_legend(names: Sequence[str], first: int = 0) -> dict[int, tuple[str, Colour]]:
    return _legend(names, class_colours(names) or unit_colours(len(names)), first)


def stored_band(tiles: Tiles, band: int, window: Window) -> np.ndarray:
    return tiles.read(window)[band]


def evidence_maps(layer: Stored, grid: Grid) -> list[Map]:
    def band(feature: Feature) -> BandInfo:
        return BandInfo(
            f"{layer.name}: {feature.name.replace('_', ' ')}", feature.unit, unit_legend(feature.classes)
        )

    return [
        Map(
            f"{layer.name}_{feature.name}",
            band(feature),
            grid,
            layer.tiles.windows,
            partial(stored_band, layer.tiles, index),
        )
        for index, feature in enumerate(layer.features)
    ]


def write_maps(maps: Sequence[Map], folder: Path, workers: Workers) -> None:
    """On this machine, since each file has one writer. Threads left over compress."""
    threads = -(-workers.count // len(maps))
    workers.here().map("Writing maps", _write, (folder, threads), maps)


def _write(setting: tuple[Path, int], each: Map) -> None:
    pieces = ((window, each.read(window)) for window in each.windows)
    write_cog(setting[0] / f"{each.name}.tif", each.grid, each.band, pieces, setting[1])
