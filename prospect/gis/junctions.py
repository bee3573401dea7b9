"""Where lines cross, branch or end on one another."""

import numpy as np
import shapely

from prospect.gis.grid import Grid
from prospect.gis.polygons import lines_of, single_parts

_TOUCHING = 0.05  # of a cell; an end that was snapped to a line misses it once either is reprojected


def junctions(geometries: np.ndarray, grid: Grid) -> np.ndarray:
    """Points where three or more arms meet. Two lines end to end are one line, however it was digitised."""
    near = _TOUCHING * grid.cell_metres
    lines = grid.flatten(lines_of(single_parts(geometries)[0]))
    lines = shapely.multilinestrings(lines[np.isfinite(shapely.length(lines))])
    arms = shapely.get_parts(shapely.node(lines)) if lines else np.empty(0, object)
    ends = np.concatenate([shapely.get_point(arms, 0), shapely.get_point(arms, -1)])
    if not len(ends):
        return ends
    node = _clusters(ends, near)
    start, stop = node.reshape(2, -1)
    real = (start != stop) | (shapely.length(arms) > 4 * near)  # not a stub that overshoots
    places = ends[np.unique(node, return_index=True)[1]]
    counts = np.bincount(np.r_[start[real], stop[real]], minlength=len(places))
    place, arm = shapely.STRtree(arms).query(places, "dwithin", near)
    passing = (start[arm] != place) & (stop[arm] != place) & (counts[place] > 0)
    counts += 2 * np.bincount(place[passing], minlength=len(places))
    return shapely.transform(places[counts >= 3], grid.from_plane, interleaved=False)


def _clusters(points: np.ndarray, near: float) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph

    pairs = shapely.STRtree(points).query(points, "dwithin", near)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(points), len(points)))
    return csgraph.connected_components(graph, directed=False)[1]
