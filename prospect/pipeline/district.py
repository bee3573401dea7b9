"""What every command starts with: a recipe's inputs opened on its grid, then stored in the output folder."""

import json
import platform
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import rasterio
from threadpoolctl import threadpool_limits

import prospect
from prospect.errors import InputError, without_credentials
from prospect.evidence.gridding import choose_grid
from prospect.evidence.kinds import open_layer
from prospect.evidence.layer import Layer
from prospect.evidence.store import Stored, cache_key, fingerprints, store
from prospect.evidence.study_area import Boundary, StudyArea, area_within_footprints, find_study_area
from prospect.gis.crs import crs_label
from prospect.gis.grid import TILE, Grid, Window
from prospect.gis.paths import stamp
from prospect.model.deposits import DepositFile
from prospect.notes import noting
from prospect.products.folder import OutputFolder, output_folder
from prospect.recipe.reading import recipe_file
from prospect.recipe.schema import Recipe
from prospect.workers import Progress, Workers, start_workers

if TYPE_CHECKING:
    from prospect.model.labels import LabelFile

_CHUNKS = 16, 8192
_MOST_CHUNKS = 200_000


class District:
    """Opening one checks every input against the grid, and reads no pixel."""

    def __init__(
        self,
        path: str | Path,
        recipe: Recipe,
        radii: Mapping[str, float | None] | None = None,
        needed: Callable[[Grid], Window] = lambda grid: grid.whole,
        attempt: Callable[[], AbstractContextManager] = nullcontext,
    ) -> None:
        """`attempt` may swallow an input's error, which leaves it out.

        A saved model gives its `radii`, and the ground that is `needed` around the recipe's grid.
        Layers are then opened on that wider `grid`, of which only `window` is mapped.
        """
        self.path, self.recipe, self.title = recipe_file(path), recipe, recipe.title or ""
        self.text = self.path.read_text(encoding="utf-8-sig")
        self.boundary: Boundary | None = None
        self.layers: dict[str, Layer] = {}
        self.stamps: dict[str, object] = {}
        with noting([]) as self.notes:
            self.shown = choose_grid(recipe.grid, recipe.layers)
            around = needed(self.shown)
            self.grid = grid = self.shown.part(around)
            self.window = self.shown.whole.shifted(-around.row, -around.col)
            with attempt():
                if recipe.grid.area:
                    self.boundary = Boundary(recipe.grid.area, recipe.grid, grid, self.window)
            for name, spec in recipe.layers.items():
                with attempt():
                    self.layers[name] = open_layer(name, spec, grid, recipe.deposits, (radii or {}).get(name))
                    self.stamps = {file: stamp(file) for file in self.layers[name].files} | self.stamps
        self.files = [str(self.path), *(file for layer in self.layers.values() for file in layer.files)]
        self.files += [*(self.boundary.files if self.boundary else []), *filter(None, [recipe.grid.like])]

    def deposits(self, required: bool = True) -> DepositFile:
        if self.recipe.deposits is None:
            raise self._nothing_to_learn_from("deposits")
        with noting(self.notes):
            known = DepositFile(self.recipe.deposits, self.grid, required)
        self.files += known.files
        return known

    def labels(self) -> "LabelFile":
        from prospect.model.labels import LabelFile

        if self.recipe.labels is None:
            raise self._nothing_to_learn_from("labels")
        with noting(self.notes):
            source = LabelFile(self.recipe.labels, self.grid)
        self.files += source.files
        return source

    def _nothing_to_learn_from(self, table: str) -> InputError:
        return InputError(
            f"{self.path} has no [{table}] table to learn from. Add one with the `path` of their file."
        )

    def chunk_side(self, chunk: int | None) -> int:
        if chunk is not None and chunk < _CHUNKS[0]:
            raise InputError(
                f"chunk is {chunk}. It is the side of a chunk in cells, and at least {_CHUNKS[0]}."
            )
        usual = TILE if self.grid.height * self.grid.width > 16 * TILE**2 else 256  # enough for every core
        side = min(chunk or usual, _CHUNKS[1])
        if self.grid.height * self.grid.width > _MOST_CHUNKS * side**2:
            raise InputError(
                f"chunk is {chunk}, which cuts the grid into over {_MOST_CHUNKS:,} pieces. Raise it."
            )
        return side


@dataclass
class Job:
    """A district being worked on, with its output folder held."""

    district: District
    folder: OutputFolder
    workers: Workers
    digests: dict[str, str | None]

    def stored(self, tiles: list[Window]) -> list[Stored]:
        specs = self.district.recipe.layers
        keyed = {
            cache_key(layer, specs[name], self.digests): layer for name, layer in self.district.layers.items()
        }
        try:
            return store(keyed, tiles, self.folder.work, self.workers)
        finally:
            self._require_unchanged(keyed)

    def _require_unchanged(self, keyed: dict[str, Layer]) -> None:
        """Tiles of a file that was saved meanwhile may be part old and part new."""
        edited = {file for file, then in self.district.stamps.items() if stamp(file) != then}
        for key, layer in keyed.items():
            if edited.intersection(layer.files):
                shutil.rmtree(self.folder.work / key, ignore_errors=True)
        if edited:
            raise InputError(f"{min(edited)} changed while it was being read. Run again once it is saved.")

    def evidence(self, reach: Callable[[StudyArea], float]) -> tuple[list[Stored], StudyArea]:
        """The layers and the study area. With an `area`, only tiles within its `reach` are computed."""
        district, mask = self.district, self.folder.scratch / "area"
        if district.boundary:
            area = find_study_area(district.boundary, mask, self.workers, district.window)
            return self.stored(area.tiles_within(reach(area))), area
        layers = self.stored(district.grid.tiles())
        return layers, area_within_footprints(layers, district.grid, mask, self.workers, district.window)

    def metrics(self, layers: list[Stored], notes: list[str]) -> dict[str, Any]:
        """The part of metrics.json that every command has."""
        district, grid = self.district, self.district.shown
        libraries = "numpy", "numba", "dask", "rasterio", "shapely", "pyproj", "scikit-learn"
        versions = {"prospect": prospect.__version__, "python": platform.python_version()}
        versions |= {"gdal": rasterio.__gdal_version__} | {name: version(name) for name in libraries}
        metrics = {
            "title": district.title,
            "grid": {
                "crs": crs_label(grid.crs),
                "width": grid.width,
                "height": grid.height,
                "cell_metres": grid.cell_metres,
                "bounds": grid.bounds,
            },
            "layers": {
                layer.name: layer.facts | {"features": [feature.name for feature in layer.features]}
                for layer in layers
            },
            "notes": [*district.notes, *(note for layer in layers for note in layer.notes), *notes],
            "provenance": {
                "seed": district.recipe.seed,
                "recipe": district.text,
                "inputs": self.digests,
                "versions": versions,
            },
        }
        return self._shareable(metrics)

    def _shareable(self, value: Any) -> Any:
        """Reports get passed around, so paths start at the recipe's folder and URLs lose their secrets."""
        if isinstance(value, dict):
            return {self._shareable(key): self._shareable(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._shareable(item) for item in value]
        if not isinstance(value, str):
            return value
        home = str(self.district.path.parent / "x")[:-1]
        return without_credentials(value.replace(home, "") if len(home) > 3 else value)


def write_metrics(metrics: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(metrics, indent=1, ensure_ascii=False, allow_nan=False), encoding="utf-8")


@contextmanager
def working_on(
    district: District,
    out: str | Path,
    job: str,
    workers: int | None,
    scheduler: str | None,
    progress: Progress | None,
) -> Iterator[Job]:
    """Whatever is in the draft folder at the end is published, all together."""
    with (
        start_workers(workers, scheduler, progress) as pool,
        output_folder(out, district.files, job) as folder,
        threadpool_limits(1, "blas"),  # the cores are already busy, and sums must not depend on their number
    ):
        pool.require_shared(folder.scratch)
        yield Job(district, folder, pool, fingerprints(district.files, pool))
