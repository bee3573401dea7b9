import geopandas
import numpy as np
import pytest
import shapely
from rasterio.features import rasterize
from scipy import ndimage

from prospect.evidence.study_area import StudyArea
from prospect.gis.grid import Grid
from prospect.gis.tiles import Tiles
from prospect.products.scoring import Scored
from prospect.products.targets import find_targets, write_targets
from prospect.workers import Workers
from tests.gis.making import GRID


def scored_as(rank, folder):
    """Ground whose raw scores are its ranks, to a millionth."""
    grid, levels = Grid(GRID.crs, GRID.transform, *rank.shape), 2**20
    scores, mask = Tiles(folder / "s", tuple(grid.tiles(700)), 3), Tiles(folder / "m", tuple(grid.tiles()))
    for tile in scores.windows:
        part = rank[tile.within(grid.whole)]
        scores.save(tile, np.array([part, part * 0 + 0.001, part > 0.99], "float32"))
    area = StudyArea(grid, mask, rank.size, rank.size * 1e4, grid.whole)
    return Scored(area, scores, 0, 1 / levels, np.arange(levels, dtype="float32") / levels)


def test_targets_are_scipys_patches_whole_across_tiles(tmp_path):
    field = ndimage.zoom(np.random.default_rng(0).random((22, 22), "float32"), 50, order=2)
    rank = np.minimum(0.98 + (field - np.quantile(field, 0.97)) / 20, 0.997)
    rank[1000:1050, 1000:1050] = 0.9985  # a ring around the corner of four tiles
    rank[1010:1040, 1010:1040] = 0.5
    rank[200:240, 1015:1040], rank[210:230, 1000:1030] = 0.999, 0.5  # two arms that join in the next tile
    rank[500:510, 1014:1024] = rank[510:520, 1024:1034] = 0.998  # touching at a corner only
    rank = (np.floor(rank * 2**20) / 2**20).astype("float32")
    deposits = shapely.points(*GRID.xy([205.5, 60], [1020.5, 60]))
    targets = find_targets(scored_as(rank, tmp_path), deposits, Workers())

    labels, _ = ndimage.label(rank >= 0.98)
    sizes, own = np.bincount(labels.ravel()), labels[targets.row, targets.col]
    assert sorted(own) == np.flatnonzero(sizes >= 13)[1:].tolist() and len(own) > 8
    burnt = rasterize(zip(targets.geometry, own, strict=True), rank.shape, transform=GRID.transform)
    assert (burnt == labels * (sizes >= 13)[labels]).all()
    assert targets.is_valid.all() and set(targets.geom_type) == {"Polygon"}
    assert targets.area_km2.tolist() == pytest.approx(sizes[own] / 100)
    assert targets.peak_score.tolist() == pytest.approx(ndimage.maximum(rank, labels, own), abs=1e-6)
    assert targets.mean_score.tolist() == pytest.approx(ndimage.mean(rank, labels, own), abs=1e-6)
    assert targets.unsupported.tolist() == pytest.approx(ndimage.mean(rank > 0.99, labels, own), abs=1e-3)
    assert targets.peak_score.is_monotonic_decreasing and targets.status[0] == "known"
    nearest = targets.distance(shapely.multipoints(deposits))
    assert targets.deposit_distance_m.tolist() == pytest.approx(nearest.tolist(), abs=0.5)
    assert (targets.status[nearest > 1000] == "new").all()


@pytest.mark.parametrize("specks", [0, 1])
def test_ground_with_no_target_gives_empty_files(tmp_path, specks):
    rank = np.zeros(GRID.shape, "float32")
    rank[5, 5] = 0.99 * specks
    write_targets(find_targets(scored_as(rank, tmp_path), shapely.points([GRID.centre]), Workers()), tmp_path)
    assert geopandas.read_file(tmp_path / "targets.gpkg").empty
    assert (tmp_path / "targets.csv").read_text().startswith("rank,status,area_km2")
