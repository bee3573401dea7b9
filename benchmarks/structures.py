"""Lineaments and rings against scikit-image (Canny and Hough): time, memory and recall.

The terrain is the real Kalimantan DEM, mirrored out to --size, with synthetic faults and rings
planted in it. Each side starts from the same GeoTIFF, in a process of its own, on one core.
--accuracy instead prints the recall tables of docs/structures.md.
"""

import argparse
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
import rasterio
import shapely
from skimage import feature, transform

from benchmarks.measuring import real_data, verdict
from prospect.evidence.detection.lineaments import find_lineaments
from prospect.evidence.detection.rings import find_rings
from prospect.gis.rasters import open_raster
from prospect.workers import Workers
from tests.evidence import planted_terrain as planted

SEED = 3000  # no setting was chosen on this seed or those after it
SPEED_UP, MEMORY = 2, 2e9


def first_band(raster, window):
    return raster.read(raster.grid, window)[0]


def our_lines(path):
    raster = open_raster(str(path))
    found = find_lineaments(partial(first_band, raster), raster.grid, Workers(1))
    return planted.lines_in_cells(found, raster.grid)


def our_rings(path):
    raster = open_raster(str(path))
    found = find_rings(partial(first_band, raster), raster.grid, Workers(1))
    return planted.rings_in_cells(found, raster.grid)


def their_lines(path):
    """Of 18 settings tried, the best recall among those that draw at most twice our length of line."""
    with rasterio.open(path) as file:
        edges = feature.canny(file.read(1), 1, 0.7, 0.9, use_quantiles=True)
    ends = transform.probabilistic_hough_line(edges, 10, line_length=30, line_gap=6, rng=0)
    return shapely.linestrings(np.reshape(ends, (-1, 2, 2)))


def their_rings(path):
    """Best first. A pyramid and a plain peak search are much faster than the textbook calls."""
    with rasterio.open(path) as file:
        surface = file.read(1)
    rings = []
    for scale in (1, 2, 4, 8):
        edges = feature.canny(surface, 1.5, 0.7, 0.9, use_quantiles=True)
        best, radii = np.zeros(edges.shape), np.zeros(edges.shape, np.uint8)
        for radius in range(10, min(20, 130 // scale + 1)):
            votes = transform.hough_circle(edges, radius)[0]
            radii[votes > best] = radius
            np.maximum(best, votes, out=best)
        rows, cols = feature.peak_local_max(best, threshold_abs=0.4).T
        centres = (np.column_stack([cols, rows]) + 0.5) * scale - 0.5
        rings.append(np.column_stack([centres, radii[rows, cols] * scale, best[rows, cols]]))
        surface = transform.downscale_local_mean(surface, 2)
    rings = np.concatenate(rings)
    return rings[np.argsort(-rings[:, 3]), :3]


def measure(detect, warm_up, path):
    """The answer, CPU seconds and peak bytes of one run, after imports and compiling."""
    detect(warm_up)
    done, sizes = threading.Event(), []

    def watch():
        process = psutil.Process()
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start = time.process_time()
    found = detect(path)
    seconds = time.process_time() - start
    done.set()
    return found, seconds, max(sizes, default=0)


def save(surface, path):
    grid = planted.utm_grid(surface.shape, 100)
    place = {"crs": grid.crs, "transform": grid.transform, "tiled": True}
    with rasterio.open(path, "w", "GTiff", grid.width, grid.height, 1, dtype="float32", **place) as file:
        file.write(surface, 1)
    return path


def race(name, detectors, surface, folder):
    files = save(surface[:300, :300], folder / "small.tif"), save(surface, folder / "large.tif")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        ours, theirs = [pool.submit(measure, detect, *files).result() for detect in detectors]
    ratio = theirs[1] / ours[1]
    print(f"{name}: {ours[1]:.1f} s, scikit-image {theirs[1]:.1f} s")
    print(f"  {ratio:.1f}× (target {SPEED_UP}×: {verdict(ratio >= SPEED_UP)})")
    print(
        f"  {ours[2] / 1e9:.2f} GB (under 2: {verdict(ours[2] < MEMORY)}), against {theirs[2] / 1e9:.2f} GB"
    )
    return ours[0], theirs[0]


def speed(width, height, folder):
    terrain = planted.mirrored(planted.real_surface(real_data(), "Kalimantan DEM")[0], height, width)
    surface, faults = planted.plant_faults(terrain, max(4, terrain.size // 100_000), SEED)
    found = race("Lineaments", (our_lines, their_lines), surface, folder)
    ours, theirs = (planted.length_found(faults, lines) for lines in found)
    drawn = " and ".join(f"{shapely.length(lines).sum():,.0f}" for lines in found)
    print(f"  recall {ours:.0%}, against {theirs:.0%} ({verdict(ours >= theirs)}); {drawn} cells drawn")

    surface, rings = planted.plant_rings(terrain, max(3, terrain.size // 100_000), SEED)
    found = race("Rings", (our_rings, their_rings), surface, folder)
    allowed = 3 * len(found[0])  # generous, as the script reports some rings more than once
    ours, theirs = (planted.ring_matches(rings, some[:allowed]).any(axis=1).mean() for some in found)
    print(
        f"  recall {ours:.0%} from {len(found[0])} rings, scikit-image {theirs:.0%} from its best {allowed}",
        end="",
    )
    print(f" ({verdict(ours >= theirs)})")


def fault_row(surface, grid):
    def detect(values):
        return planted.lines_in_cells(find_lineaments(planted.ArrayImage(values), grid, Workers(1)), grid)

    natural, count, shares = detect(surface), 2 * max(1, surface.size // 90_000), []
    for seed in range(SEED, SEED + 200 // count):
        values, faults = planted.plant_faults(surface, count, seed)
        lines, faint = detect(values), detect((surface + values) / 2)
        pairs = (
            (faults, lines),
            (faults[::2], lines),
            (faults[1::2], lines),
            (faults, faint),
            (faults, natural),
        )
        shares.append([planted.length_found(*pair) for pair in pairs])
    return [count * len(shares), *(f"{share:.0%}" for share in np.mean(shares, axis=0)), len(natural)]


def ring_row(surface, grid):
    def detect(values):
        return planted.rings_in_cells(find_rings(planted.ArrayImage(values), grid, Workers(1)), grid)

    natural, hits, invented = detect(surface), [], 0
    count = 3 * max(1, surface.size // 180_000)
    for seed in range(SEED, SEED + 150 // count):
        values, truth = planted.plant_rings(surface, count, seed)
        rings, faint = detect(values), detect((surface + values) / 2)
        hits.append([planted.ring_matches(truth, some).any(axis=1) for some in (rings, faint, natural)])
        invented += (~planted.ring_matches(np.vstack([truth, natural]), rings).any(axis=0)).sum()
    found, faint, chance = np.concatenate(hits, axis=1)
    shares = found, found[::3], found[1::3], found[2::3], faint, chance
    return [len(found), *(f"{share.mean():.0%}" for share in shares), invented, len(natural)]


def accuracy():
    tables = {
        "Faults | All | Scarps | Valleys | At half height | Chance | Unplanted": fault_row,
        "Rings | All | Calderas | Domes | Arcs | At half height | Chance | Invented | Unplanted": ring_row,
    }
    for columns, row in tables.items():
        print(f"\n| Surface | {columns} |\n" + "|---" * (columns.count("|") + 2) + "|")
        for name in planted.SURFACES:
            print("|", " | ".join(map(str, [name, *row(*planted.real_surface(real_data(), name))])), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="8832x6988", help="WIDTHxHEIGHT in cells")
    parser.add_argument("--accuracy", action="store_true")
    arguments = parser.parse_args()
    if arguments.accuracy:
        return accuracy()
    with tempfile.TemporaryDirectory() as folder:
        return speed(*map(int, arguments.size.split("x")), Path(folder))


if __name__ == "__main__":
    main()
