"""Every problem with a recipe's inputs at once, before any heavy work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from prospect.errors import InputError
from prospect.evidence.gridding import choose_grid
from prospect.evidence.kinds import open_layer
from prospect.evidence.layer import Layer
from prospect.evidence.study_area import Boundary
from prospect.gis.grid import Grid, Window, crs_label
from prospect.gis.paths import expand
from prospect.gis.raster_file import reading
from prospect.gis.rasters import Raster
from prospect.model.deposits import DepositFile
from prospect.recipe.reading import read_recipe
from prospect.recipe.schema import Recipe
from prospect.workers import Workers, start_workers

_QUICK_CELLS = 10**7  # up to here, a layer's pass over its cells is quick enough to try
# Rough costs of a full run, fitted to the scale benchmark.
_START_SECONDS, _SECONDS_A_CELL, _SECONDS_A_VALUE, _SECONDS_TO_DETECT = 7, 4e-7, 8e-8, 3e-7
_BYTES_A_CELL, _BYTES_A_VALUE = 28, 4


@dataclass
class Checked:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    grid: str = ""
    layers: dict[str, dict[str, Any]] = field(default_factory=dict)  # kind, crs, resolution, coverage, ...
    deposits: int | None = None
    dropped: list[dict] = field(default_factory=list)
    seconds: float = 0.0
    megabytes: float = 0.0

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))


def check(recipe: str | Path) -> Checked:
    """Open every input as a run would, and list what is wrong instead of stopping at the first fault."""
    checked, spec, grid = Checked(), None, None
    with checked.attempt():
        spec = read_recipe(recipe)
        grid = choose_grid(spec.grid, spec.layers)
    if spec and grid:
        with start_workers(None, None, None) as workers, reading():
            _check_on_grid(spec, grid, checked, workers.here())
    elif spec:  # with no grid to hold them against, the other files can at least be looked for
        for table in filter(None, (*spec.layers.values(), spec.deposits, spec.labels)):
            with checked.attempt():
                expand(table.path)
    return checked


def _check_on_grid(spec: Recipe, grid: Grid, checked: Checked, workers: Workers) -> None:
    checked.grid = (
        f"{grid.width:,} x {grid.height:,} cells of {grid.cell_metres:.4g} m, {crs_label(grid.crs)}"
    )
    if spec.labels:
        from prospect.model.labels import LabelFile
        from prospect.pipeline.classifying import for_classes

        with checked.attempt():
            LabelFile(spec.labels, grid)
        spec = spec if spec.deposits else for_classes(spec)
    elif not spec.deposits:
        checked.notes.append(
            "There is no [deposits] table, so only `prospect evidence` and `predict` can run."
        )
    boundary, layers = None, _open_layers(spec, grid, checked, workers)
    with checked.attempt():
        boundary = Boundary(spec.grid.area, spec.grid, grid) if spec.grid.area else None
    rasters = {layer.name: layer.raster for layer in layers if hasattr(layer, "raster")}
    if spec.deposits:
        tests = [
            (partial(_has_data, raster, grid), f"on nodata in '{name}'") for name, raster in rasters.items()
        ]
        inside = [(partial(_is_inside, boundary), "outside the study area")] if boundary else tests
        with checked.attempt():
            deposits = DepositFile(spec.deposits, grid).place(*inside)
            checked.deposits, checked.dropped = len(deposits), deposits.dropped

    detections = sum(len(getattr(layer, "detect", ())) for layer in spec.layers.values())
    values = sum(len(getattr(layer, "features", ())) or 3 for layer in layers) + 3 * detections
    cells = grid.height * grid.width
    per_cell = _SECONDS_A_CELL + _SECONDS_A_VALUE * values + _SECONDS_TO_DETECT * detections
    checked.seconds = _START_SECONDS + cells * per_cell / workers.count
    checked.megabytes = 5 + cells * (_BYTES_A_CELL + _BYTES_A_VALUE * values) / 1e6


def _open_layers(spec: Recipe, grid: Grid, checked: Checked, workers: Workers) -> list[Layer]:
    layers = []
    for name, table in spec.layers.items():
        with checked.attempt():
            plain = table.model_copy(update={"detect": []}) if hasattr(table, "detect") else table
            layer = open_layer(name, plain, grid, spec.deposits.workings if spec.deposits else None)
            for file in getattr(getattr(layer, "raster", None), "files", ()):
                last = Window(file.grid.height - 1, file.grid.width - 1, 1, 1)  # a cut file has lost its end
                file.read(last, [len(file.bands)], np.float32, raw=True)
            if grid.height * grid.width <= _QUICK_CELLS:
                layer.prepare(workers)
            checked.layers[name] = layer.facts
            checked.notes += layer.notes
            layers.append(layer)
    return layers


def _cells(rows: np.ndarray, cols: np.ndarray) -> list[Window]:
    return [Window(row, col, 1, 1) for row, col in zip(rows.tolist(), cols.tolist(), strict=True)]


def _is_inside(boundary: Boundary, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    return np.array([boundary.read(cell).item() for cell in _cells(rows, cols)], bool)


def _has_data(raster: Raster, grid: Grid, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    return np.array([not np.isnan(raster.read(grid, cell)).all() for cell in _cells(rows, cols)], bool)
