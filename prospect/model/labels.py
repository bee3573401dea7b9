"""Labelled ground as training cells, each with its class and the patch that it belongs to."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.features import shapes as traced
from scipy import sparse

from prospect.errors import InputError
from prospect.evidence.categories import Legend
from prospect.evidence.naming import in_natural_order, unit_names
from prospect.gis.grid import Grid, Window
from prospect.gis.polygons import LINE, POLYGON, Polygons, single_parts
from prospect.gis.rasters import Raster, open_raster
from prospect.gis.vectors import is_raster, read_features, require_overlap
from prospect.notes import note
from prospect.recipe.schema import LabelsSpec
from prospect.workers import Workers

MOST_CLASSES = 50
MOST_PATCHES = 200_000
_CELLS_A_TILE = 20_000  # candidates drawn from one tile
_POINT_BLOCKS = 8  # along the grid's longer side: points in one block are held out together


@dataclass(frozen=True)
class Labelled:
    """Candidate cells, those to prefer first: the order spreads any number of them over all the patches."""

    classes: tuple[str, ...]
    rows: np.ndarray
    cols: np.ndarray
    labels: np.ndarray  # indices into `classes`
    patches: np.ndarray
    owners: np.ndarray  # the point or polygon that each cell came from
    shapes: int  # how many there are, on the grid or not


class LabelFile:
    def __init__(self, spec: LabelsSpec, grid: Grid) -> None:
        self.spec, self.grid, self.raster = spec, grid, None
        if is_raster(spec.path):
            self.raster = open_raster(spec.path, spec.crs)
            self.raster.require_overlap(grid)
            self.legend = Legend(self.raster, spec)
            self.files = self.raster.files_read + self.legend.files
            return
        if spec.field is None:
            raise InputError(f"{spec.path}: [labels] needs `field`, the column that names each one's class.")
        frame = read_features(spec.path, grid, **spec.reader_keys(), columns=[spec.field])
        require_overlap(frame, grid, spec.path)
        names = unit_names(frame[spec.field], spec.path)
        self.shapes, owners = single_parts(frame.geometry.to_numpy()[names != ""])
        lines = shapely.get_dimensions(self.shapes) == LINE  # a traverse labels the cells that it crosses
        self.shapes[lines] = shapely.buffer(self.shapes[lines], abs(grid.transform.determinant) ** 0.5 / 2)
        self.names, self.files = names[names != ""][owners], frame.attrs["files"]
        self._classes(self.names)

    def _classes(self, names: np.ndarray) -> tuple[str, ...]:
        classes = in_natural_order(names)
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise InputError(
                f"{self.spec.path} has {len(classes):,} class(es), and 2 to {MOST_CLASSES} are needed. "
                "Check that `field` (or the raster) holds classes, not IDs or measurements, and `unlabelled`."
            )
        return classes

    def cells(self, seed: int, workers: Workers) -> Labelled:
        grid = self.grid
        shapes, names = self._traced(self.raster) if self.raster else (self.shapes, self.names)
        classes = self._classes(names)
        labels = np.array([classes.index(name) for name in names])
        anchors = np.floor(grid.rowcol(*shapely.get_coordinates(shapely.point_on_surface(shapes)).T))
        order = np.lexsort((labels, *anchors[::-1]))  # so that the order of the file's rows does not matter
        shapes, labels, anchors = shapes[order], labels[order], anchors[:, order].astype(int)

        polygons = Polygons(shapes, np.arange(len(shapes)), grid)
        drawn = workers.map("Sampling the labels", _inside, (polygons, seed), grid.tiles())
        rows, cols, owners = np.hstack(drawn)
        missed = np.setdiff1d(np.arange(len(shapes)), owners)  # points, and polygons smaller than a cell
        missed = missed[((anchors[:, missed].T >= 0) & (grid.shape > anchors[:, missed].T)).all(axis=1)]
        rows, cols = np.hstack([[rows, cols], anchors[:, missed]])
        owners = np.r_[owners, missed]
        patches = _patches(shapes, labels, anchors, grid)[owners]
        order = _spread_over(patches, np.random.default_rng(seed))
        rows, cols, patches, owners = (each[order] for each in (rows, cols, patches, owners))
        return Labelled(classes, rows, cols, labels[owners], patches, owners, len(shapes))

    def _unlabelled(self, raster: Raster) -> list[float]:
        """Zero is the usual background, even in a file with a nodata value, but may be the first class."""
        if self.spec.unlabelled is not None:
            return self.spec.unlabelled
        cells: Counter[str] = Counter()
        for tile in self.grid.tiles():
            values = raster.read(self.grid, tile, [1], classes=True)
            cells.update(zero=int((values == 0).sum()), known=int(np.isfinite(values).sum()))
        if not 0 < cells["zero"] < cells["known"] / 2:
            return [0]
        if cells["known"] < raster.coverage(self.grid) * self.grid.height * self.grid.width / 2:
            note(f"0 in {raster.name} is taken as a class. If it means no label, set `unlabelled = [0]`.")
            return []
        note(f"0 in {raster.name} is taken as no label. If it is a class, set `unlabelled = []`.")
        return [0]

    def _traced(self, raster: Raster) -> tuple[np.ndarray, np.ndarray]:
        shapes, found, unlabelled = [], [], self._unlabelled(raster)
        for tile in self.grid.tiles():
            values = raster.read(self.grid, tile, [1], classes=True)[0]
            labelled = ~(np.isnan(values) | np.isin(values, unlabelled))
            codes = np.unique(values[labelled])
            if len(codes) > MOST_CLASSES:
                self._classes(codes.astype(str))
            index = np.searchsorted(codes, values).astype(np.int32)
            for outline, code in traced(index, labelled, transform=self.grid.part(tile).transform):
                shapes.append(shapely.geometry.shape(outline))
                found.append(codes[int(code)])
                if len(shapes) > MOST_PATCHES:
                    raise InputError(
                        f"{raster.name} has more than {MOST_PATCHES:,} patches. Label only known ground."
                    )
        return np.array(shapes), self.legend.names_of(np.array(found))


def _inside(setting: tuple[Polygons, int], tile: Window) -> np.ndarray:
    """Rows, columns and polygons of random labelled cells, with a small polygon's chances raised."""
    polygons, seed = setting
    owners = polygons.burn(tile, -1).astype(int).ravel()
    cells = np.flatnonzero(owners >= 0)
    if len(cells) > _CELLS_A_TILE:
        luck = np.random.default_rng([seed, *tile]).random(len(cells))
        cost = luck * np.sqrt(np.bincount(owners[cells]))[owners[cells]]
        cells = np.sort(cells[np.argpartition(cost, _CELLS_A_TILE)[:_CELLS_A_TILE]])
    return np.array([tile.row + cells // tile.width, tile.col + cells % tile.width, owners[cells]])


def _patches(shapes: np.ndarray, labels: np.ndarray, anchors: np.ndarray, grid: Grid) -> np.ndarray:
    """Polygons of one class that touch are one patch; so are points of one class in one block."""
    near = 0.01 * abs(grid.transform.determinant) ** 0.5
    first, second = shapely.STRtree(shapes).query(shapes, "dwithin", near)
    alike = labels[first] == labels[second]
    touching = sparse.coo_array((np.ones(alike.sum()), (first[alike], second[alike])), (len(shapes),) * 2)
    patches = sparse.csgraph.connected_components(touching, directed=False)[1]
    blocks = np.vstack([anchors * _POINT_BLOCKS // max(grid.shape), labels])
    by_block = len(shapes) + np.unique(blocks, axis=1, return_inverse=True)[1].ravel()
    return np.where(shapely.get_dimensions(shapes) == POLYGON, patches, by_block)


def _spread_over(patches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An order in which a patch's share of the first cells grows as the root of its size."""
    return np.argsort(rng.random(len(patches)) * np.sqrt(np.bincount(patches))[patches], kind="stable")
