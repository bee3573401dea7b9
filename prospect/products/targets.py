"""Targets: connected ground in the top 2%, whole across tile borders, ranked by peak."""

import threading
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from geopandas import GeoDataFrame
from rasterio.features import shapes
from scipy import ndimage, sparse

from prospect.gis.crs import LON_LAT, near_longitude, reproject
from prospect.gis.grid import Window
from prospect.gis.vector_file import write_geopackage
from prospect.products.frame import on_earth
from prospect.products.scoring import Scored
from prospect.workers import Workers

_TRACING = threading.Lock()  # rasterio silences a warning of its own in a way that threads undo
TOP = 0.02
MOST_TARGETS = 200
_LEAST_CELLS, _LEAST_SHARE = 4, 1e-5  # smaller specks are noise
_KNOWN_WITHIN = 1 / 200  # of the study area's side
_SUMS = ["cells", "area", "score", "uncertainty", "unsupported"]


def find_targets(scored: Scored, deposits: np.ndarray | None, workers: Workers) -> GeoDataFrame:
    """Ranked polygons. `row` and `col` locate each peak. `deposits` are shapes in the grid's CRS."""
    area, tiles = scored.area, scored.area.mask.windows
    cut = _cut(scored)
    found = workers.map("Finding targets", _patches, (scored, cut), tiles)
    patches = pd.concat(
        [table for table, _ in found], keys=range(len(tiles)), names=["tile", "label"]
    ).reset_index()
    starts = np.cumsum([0, *(len(table) for table, _ in found)])
    patches["target"] = _joined(tiles, [edges for _, edges in found], starts)
    ordered = patches.sort_values(["raw_peak", "row", "col"], ascending=[False, True, True])
    targets = ordered.drop_duplicates("target").set_index("target")[["peak", "row", "col"]]
    targets = targets.join(patches.groupby("target")[_SUMS].sum())
    large = (targets.cells >= _LEAST_CELLS) & (targets.area >= _LEAST_SHARE * area.square_metres)
    targets = targets[large][:MOST_TARGETS]

    chosen = patches[patches.target.isin(targets.index)]
    jobs = [
        (tiles[tile], dict(zip(own.label, own.target, strict=True))) for tile, own in chosen.groupby("tile")
    ]
    pieces: dict[int, list] = {target: [] for target in targets.index}
    for outlines in workers.map("Outlining targets", _outlines, (scored, cut), jobs):
        for target, outline in outlines:
            pieces[target].append(outline)
    in_cells = np.array([shapely.union_all(parts).simplify(0) for parts in pieces.values()], object)
    outlines = shapely.transform(in_cells, lambda cols, rows: area.grid.xy(rows, cols), interleaved=False)
    return _table(targets, outlines, scored, deposits)


def _cut(scored: Scored) -> float:
    """Where the best ground is one plateau larger than the top share, that plateau is the target."""
    return float(min(1 - TOP, scored.share_below[-2 if scored.share_below[-1] >= 1 else -1]))


def _labels(scored: Scored, cut: float, tile: Window) -> tuple[np.ndarray, np.ndarray, int]:
    rank = scored.rank(tile)
    labels, count = ndimage.label(rank >= cut)
    return rank, labels, count


def _patches(setting: tuple[Scored, float], tile: Window) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """Sums over each patch of one tile, and the labels along its top, bottom, left and right."""
    scored = setting[0]
    rank, labels, count = _labels(*setting, tile)
    rows, cols = np.nonzero(labels)
    patch, sizes = (
        labels[rows, cols] - 1,
        np.broadcast_to(scored.area.grid.areas(tile), tile.shape)[rows, cols],
    )
    raw = scored.tiles.read(tile)[0][rows, cols]
    summed = (
        1 / sizes,
        1,
        rank[rows, cols],
        scored.uncertainty(tile)[rows, cols],
        scored.support(tile)[rows, cols] > 0,
    )
    table = {
        name: np.bincount(patch, sizes * values, count) for name, values in zip(_SUMS, summed, strict=True)
    }
    order = np.lexsort((-raw, patch))
    best = order[np.searchsorted(patch[order], np.arange(count))]
    peaks = {
        "raw_peak": raw[best],
        "peak": rank[rows, cols][best],
        "row": tile.row + rows[best],
        "col": tile.col + cols[best],
    }
    edges = [edge.copy() for edge in (labels[0], labels[-1], labels[:, 0], labels[:, -1])]
    return pd.DataFrame(
        table | peaks | {"cells": np.bincount(patch, minlength=count)}, np.arange(count) + 1
    ), edges


def _joined(tiles: tuple[Window, ...], edges: list[list[np.ndarray]], starts: np.ndarray) -> np.ndarray:
    """One number for all patches that touch across a border."""
    number = {(tile.row, tile.col): index for index, tile in enumerate(tiles)}
    links = [np.empty((2, 0), int)]
    for here, tile in enumerate(tiles):
        for corner, side in (((tile.row + tile.height, tile.col), 1), ((tile.row, tile.col + tile.width), 3)):
            if (there := number.get(corner)) is not None:
                ours, theirs = edges[here][side], edges[there][side - 1]
                both = (ours > 0) & (theirs > 0)
                links.append(np.array([starts[here] + ours[both], starts[there] + theirs[both]]) - 1)
    pairs = np.hstack(links)
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(starts[-1], starts[-1]))
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def _outlines(
    setting: tuple[Scored, float], job: tuple[Window, dict[int, int]]
) -> list[tuple[int, shapely.Geometry]]:
    """In whole columns and rows, so that pieces from two tiles meet exactly."""
    tile, target_of = job
    _, labels, count = _labels(*setting, tile)
    wanted = np.isin(np.arange(count + 1), list(target_of))[labels]
    with _TRACING:
        traced = list(shapes(labels, wanted, transform=Affine.translation(tile.col + 1, tile.row + 1)))
    return [
        (target_of[int(label)], shapely.transform(shapely.geometry.shape(outline), lambda xy: xy - 1))
        for outline, label in traced
    ]


def _table(
    targets: pd.DataFrame, outlines: np.ndarray, scored: Scored, deposits: np.ndarray | None
) -> GeoDataFrame:
    grid = scored.area.grid
    x, y = grid.xy(targets.row + 0.5, targets.col + 0.5)
    longitude, latitude = reproject(x, y, grid.crs, LON_LAT) if on_earth(grid) else (x * np.nan, y * np.nan)
    distance, status = np.full(len(targets), np.nan), np.full(len(targets), "unchecked")
    if deposits is not None and len(targets):
        tree = shapely.STRtree(grid.flatten(deposits))
        distance = tree.query_nearest(grid.flatten(outlines), return_distance=True, all_matches=False)[1]
        status = np.where(distance <= max(grid.cell_metres, _KNOWN_WITHIN * scored.area.side), "known", "new")
    columns = {
        "rank": np.arange(len(targets)) + 1,
        "status": status,
        "area_km2": (targets.area / 1e6).round(6),
        "peak_score": targets.peak.astype(float).round(6),
        "mean_score": (targets.score / targets.area).round(6),
        "uncertainty": (targets.uncertainty / targets.area).round(4),
        "unsupported": (targets.unsupported / targets.area).round(3),
        "x": x.round(8),
        "y": y.round(8),
        "longitude": near_longitude(longitude, 0).round(6),
        "latitude": latitude.round(6),
        "deposit_distance_m": distance.round(),
        "row": targets.row,
        "col": targets.col,
    }
    return GeoDataFrame(
        {name: np.asarray(values) for name, values in columns.items()}, geometry=outlines, crs=grid.crs
    )


def write_targets(targets: GeoDataFrame, folder: Path) -> None:
    """The only text is layer names, which begin with a letter, digit or underscore: never a formula."""
    write_geopackage(targets, folder / "targets.gpkg", "targets", "Polygon")
    pd.DataFrame(targets.drop(columns="geometry")).to_csv(
        folder / "targets.csv", index=False, encoding="utf-8"
    )
