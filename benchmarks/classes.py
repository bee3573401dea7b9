"""`prospect classify` on four real scenes, beside a random forest on the same features and folds."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

import prospect
from benchmarks.measuring import real_data

SIX = {"blue": 1, "green": 2, "red": 3, "nir": 4, "swir1": 5, "swir2": 6}


def recipes(data):
    """Labels and layers for each scene. The labels are their publishers' own."""

    def at(folder):
        return lambda name: str(data / f"scene_{folder}" / name)

    def surfaces(path, *names):
        return {Path(name).stem: {"kind": "surface", "path": path(name)} for name in names}

    sistan, diamantina = at("sistan_l8_lithology"), at("diamantina_l8_lithology")
    carolina, landsat, sentinel = at("nc_l7_landcover"), at("l5_amazon_landcover"), at("s2_amazon_landcover")
    grids = ["B02", "B03", "B04", "B06", "B07", "K", "TH", "U", "CT", "TH_K", "U_K", "U_TH", "GT", "MDT"]
    return {
        "Sistan": (
            {"path": sistan("Sistan_Landsat8_Training.tif")},
            {"scene": {"kind": "imagery", "path": sistan("Sistan_Landsat8.tif"), "bands": SIX}},
        ),
        "Diamantina": (
            {"path": diamantina("lithology.shp"), "field": "Unidades"},
            surfaces(diamantina, *(f"{name}.tif" for name in grids)),
        ),
        "North Carolina": (
            {"path": carolina("landsat96_polygons.shp"), "field": "label"},
            surfaces(carolina, *(f"lsat7_2000_{band}0.tif" for band in (1, 2, 3, 4, 5))),
        ),
        "Amazon, Landsat 5": (
            {"path": landsat("training_polygons.gpkg"), "field": "class"},
            {"scene": {"kind": "imagery", "path": landsat("LT52240631988227CUB02_MTL.txt")}},
        ),
        "Amazon, Sentinel-2": (
            {"path": sentinel("training_polygons.gpkg"), "field": "class"},
            surfaces(sentinel, "sentinel2.tif"),
        ),
    }


def main():
    print("| Scene | Classes (untested) | Accuracy | Forest | Balanced accuracy | Forest | Seconds |")
    for name, (labels, layers) in recipes(real_data()).items():
        with TemporaryDirectory() as folder:
            recipe = Path(folder, "recipe.toml")
            recipe.write_text(tomli_w.dumps({"labels": labels, "layers": layers}), encoding="utf-8")
            start = time.perf_counter()
            metrics = prospect.classify(recipe, Path(folder, "out")).metrics
        ours = metrics["validation"]
        both = ours, ours["baselines"]["random forest"]
        figures = " | ".join(f"{each[key]:.1%}" for key in ("accuracy", "balanced_accuracy") for each in both)
        classes = f"{len(metrics['classes'])} ({len(ours['untested'])})"
        print(f"| {name} | {classes} | {figures} | {time.perf_counter() - start:.1f} |", flush=True)


if __name__ == "__main__":
    main()
