"""Iron and hydroxyl alteration from six bands, against only reading them and writing two layers.

The scene is the synthetic demo's, saved as Landsat Level 2 is delivered: a deflated file a band, and a
quality band. Each side runs in its own process on one core, and writes the same two COGs with the same
writer. Prospect also masks, fits and grades. `--command` times `prospect evidence` too, which writes
the grades, the mask and quick-looks as well.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import rasterio

TARGET_RATIO, TARGET_BYTES = 3, 2e9
LAYERS = ("iron", "hydroxyl")
CLEAR = 21824  # QA_PIXEL for cloudless land


def write_scene(folder, width, height):
    """A demo district of a few million cells, mirrored out to the full size."""
    from prospect.demo import write_district

    write_district(folder / "demo", min(width, 2500), min(height, 2000))
    lines = [
        'SENSOR_ID = "OLI"',
        'PROCESSING_LEVEL = "L2SP"',
        "COLLECTION_NUMBER = 02",
        "DATE_ACQUIRED = 2020-01-01",
    ]
    with rasterio.open(folder / "demo" / "scene.tif") as demo:
        profile = demo.profile | {"count": 1, "width": width, "height": height, "predictor": 2, "zlevel": 1}
        for band in range(2, 8):
            counts = ((demo.read(band - 1) * 1e-4 + 0.2) / 2.75e-5).astype(np.uint16)
            with rasterio.open(folder / f"B{band}.tif", "w", **profile) as file:
                file.write(
                    np.pad(counts, [(0, height - demo.height), (0, width - demo.width)], "symmetric"), 1
                )
            lines += [f'FILE_NAME_BAND_{band} = "B{band}.tif"', f"REFLECTANCE_MULT_BAND_{band} = 2.75e-05"]
            lines += [f"REFLECTANCE_ADD_BAND_{band} = -0.2"]
    with rasterio.open(folder / "QA.tif", "w", **profile) as file:
        file.write(np.full((height, width), CLEAR, np.uint16), 1)
    (folder / "SYNTHETIC_MTL.txt").write_text("\n".join([*lines, 'FILE_NAME_QUALITY_L1_PIXEL = "QA.tif"']))
    (folder / "recipe.toml").write_text('[layers.scene]\nkind = "imagery"\npath = "SYNTHETIC_MTL.txt"\n')


def alteration(folder):
    from prospect.evidence.imagery import Imagery, imagery_grid
    from prospect.gis.cog import BandInfo, write_cog
    from prospect.gis.datasets import reading
    from prospect.recipe.reading import read_recipe
    from prospect.workers import Workers

    spec = read_recipe(folder / "recipe.toml").layers["scene"]
    layer = Imagery("scene", spec, imagery_grid(spec))
    layer.prepare(Workers())
    tiles = layer.grid.tiles()
    with reading():
        for number, tile in enumerate(tiles):
            for name, values in zip(LAYERS, layer.read(tile), strict=False):
                np.save(folder / f"{name}{number}.npy", values)
    for name in LAYERS:
        pieces = ((tile, np.load(folder / f"{name}{number}.npy")) for number, tile in enumerate(tiles))
        write_cog(folder / f"{name}.tif", layer.grid, BandInfo(name), pieces)


def floor(folder):
    """Decode each band once, and write the two layers from the tiles that `alteration` left."""
    from prospect.gis.cog import BandInfo, write_cog
    from prospect.gis.raster_file import open_file

    for band in range(2, 8):
        with rasterio.open(folder / f"B{band}.tif") as file:
            file.read(1)
    grid = open_file(str(folder / "B2.tif")).grid
    for name in LAYERS:
        pieces = ((tile, np.load(folder / f"{name}{number}.npy")) for number, tile in enumerate(grid.tiles()))
        write_cog(folder / f"floor_{name}.tif", grid, BandInfo(name), pieces)


def measure(*arguments):
    """Seconds and peak bytes of a Python process."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, peak


def side(name, folder):
    return measure("-m", "benchmarks.alteration", "--side", name, "--folder", folder)


def report(name, seconds, peak, base):
    met = seconds <= TARGET_RATIO * base and peak <= TARGET_BYTES
    print(
        f"{name}: {seconds:.1f} s, {seconds / base:.2f}× the floor, {peak / 1e9:.2f} GB "
        f"(target {TARGET_RATIO}× under {TARGET_BYTES / 1e9:.0f} GB: {'met' if met else 'MISSED'})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="8832x6988", help="WIDTHxHEIGHT")
    parser.add_argument("--command", action="store_true")
    parser.add_argument("--side", choices=["alteration", "floor"], help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        {"alteration": alteration, "floor": floor}[options.side](options.folder)
        return
    with TemporaryDirectory() as scratch:
        small, folder = Path(scratch, "small"), Path(scratch, "full")
        write_scene(small, 200, 200)
        side("alteration", small)  # fills Numba's cache
        write_scene(folder, *map(int, options.size.split("x")))
        ours, (base, _) = side("alteration", folder), side("floor", folder)
        print(f"{options.size}. Floor, reading six bands and writing two layers: {base:.1f} s")
        report("Alteration", *ours, base)
        if options.command:
            arguments = "evidence", folder / "recipe.toml", "--out", folder / "out", "--workers", 1
            report(
                "prospect evidence", *measure("-c", "from prospect.cli import app; app()", *arguments), base
            )


if __name__ == "__main__":
    main()
