"""Every problem with a recipe's inputs at once, before any heavy work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from prospect.errors import InputError, without_credentials
from prospect.evidence.layer import Layer
from prospect.evidence.store import Stored, store
from prospect.evidence.study_area import Boundary, area_within_footprints, find_study_area
from prospect.gis.crs import crs_label
from prospect.gis.datasets import reading
from prospect.gis.grid import Window
from prospect.gis.paths import expand
from prospect.model.deposits import OUTSIDE, DepositFile, Deposits
from prospect.model.training import gather
from prospect.notes import noting
from prospect.pipeline.district import District
from prospect.recipe.reading import read_recipe
from prospect.recipe.schema import Recipe
from prospect.workers import Workers, start_workers

_QUICK_CELLS = 3 * 10**7  # in all layers together; up to here, reading every cell is quick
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
    read_every_cell: bool = False  # if not, a run may drop more deposits, for lying on nodata
    seconds: float = 0.0
    megabytes: float = 0.0

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))

    def count(self, deposits: Deposits) -> None:
        self.deposits, self.dropped = len(deposits), deposits.dropped


def check(recipe: str | Path) -> Checked:
    """Open every input as a run would, and list what is wrong instead of stopping at the first fault."""
    checked, spec, district = Checked(), None, None
    with checked.attempt():
        spec = read_recipe(recipe)
        district = District(recipe, _without_detection(spec), attempt=checked.attempt)
    if spec and district:
        with start_workers(None, None, None) as workers:
            _check_district(district, checked, workers.here())
            _estimate(spec, district, checked, workers.count)
    elif spec:  # with no grid to hold them against, the other files can at least be looked for
        for table in filter(None, (*spec.layers.values(), spec.deposits, spec.labels)):
            with checked.attempt():
                expand(table.path)
    return checked


def _without_detection(spec: Recipe) -> Recipe:
    """Finding lineaments and rings is slow, and no fault in a file shows only there."""
    spec = spec.for_classification() if spec.labels and not spec.deposits else spec
    layers = {
        name: layer.model_copy(update={"detect": []}) if hasattr(layer, "detect") else layer
        for name, layer in spec.layers.items()
    }
    return spec.model_copy(update={"layers": layers})


def _check_district(district: District, checked: Checked, workers: Workers) -> None:
    spec, grid, known = district.recipe, district.grid, None
    checked.grid = (
        f"{grid.width:,} x {grid.height:,} cells of {grid.cell_metres:.4g} m, {crs_label(grid.crs)}"
    )
    checked.layers = {name: layer.facts for name, layer in district.layers.items()}
    checked.read_every_cell = grid.height * grid.width * len(spec.layers) <= _QUICK_CELLS
    with checked.attempt(), noting(district.notes):
        labels = district.labels() if spec.labels else None
        if labels and checked.read_every_cell:
            labels.cells(spec.seed, workers)
    with checked.attempt():
        known = district.deposits() if spec.deposits else None
    if checked.read_every_cell:
        with TemporaryDirectory(prefix="prospect-check-") as folder:
            _rehearse(district, known, checked, Path(folder), workers)
    else:
        for layer in district.layers.values():
            checked.notes += layer.notes
            with checked.attempt():
                _read_last_cells(layer)
    if known and checked.deposits is None:
        boundary = district.boundary
        with checked.attempt(), reading():
            checked.count(known.place(*[(partial(_is_inside, boundary), OUTSIDE)] if boundary else []))
    checked.notes += district.notes
    checked.notes = list(map(without_credentials, checked.notes))
    if not (spec.deposits or spec.labels):
        checked.notes.append(
            "There is no [deposits] table, so only `prospect evidence` and `predict` can run."
        )


def _rehearse(
    district: District, known: DepositFile | None, checked: Checked, folder: Path, workers: Workers
) -> None:
    """A run's own steps up to training, so that what passes here passes there."""
    spec, grid = district.recipe, district.grid
    layers: list[Stored] = []
    for number, layer in enumerate(district.layers.values()):
        (work := folder / str(number)).mkdir()
        with checked.attempt():
            layers += store({"layer": layer}, grid.tiles(), work, workers)
    checked.layers |= {layer.name: layer.facts for layer in layers}
    if len(layers) == len(spec.layers) and bool(district.boundary) == bool(spec.grid.area):
        with checked.attempt():
            if district.boundary:
                area = find_study_area(district.boundary, folder / "area", workers)
            else:
                area = area_within_footprints(layers, grid, folder / "area", workers)
            if known:
                data = gather(layers, area, known, spec.model.method == "published", spec.seed, workers)
                checked.count(data.deposits)
                checked.notes += data.notes
    checked.notes += [note for layer in layers for note in layer.notes]


def _read_last_cells(layer: Layer) -> None:
    """A file that was cut short has lost its end."""
    for file in getattr(getattr(layer, "raster", None), "files", ()):
        last = Window(file.grid.height - 1, file.grid.width - 1, 1, 1)
        file.read(last, [len(file.bands)], np.float32, raw=True)


def _is_inside(boundary: Boundary, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    cells = (Window(row, col, 1, 1) for row, col in zip(rows.tolist(), cols.tolist(), strict=True))
    return np.array([boundary.read(cell).item() for cell in cells], bool)


def _estimate(spec: Recipe, district: District, checked: Checked, workers: int) -> None:
    detections = sum(len(getattr(layer, "detect", ())) for layer in spec.layers.values())
    values = (
        sum(len(getattr(layer, "features", ())) or 3 for layer in district.layers.values()) + 3 * detections
    )
    cells = district.grid.height * district.grid.width
    per_cell = _SECONDS_A_CELL + _SECONDS_A_VALUE * values + _SECONDS_TO_DETECT * detections
    checked.seconds = _START_SECONDS + cells * per_cell / workers
    checked.megabytes = 5 + cells * (_BYTES_A_CELL + _BYTES_A_VALUE * values) / 1e6
