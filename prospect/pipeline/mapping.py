"""Prospectivity maps: trained here (`run`), or from a saved model (`predict`)."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from prospect.evidence.store import Stored
from prospect.gis.vector_file import write_geopackage
from prospect.model.archive import load_model, save_model
from prospect.model.deposits import OUTSIDE, Deposits
from prospect.model.stack import Stack
from prospect.model.terms import widest_reach
from prospect.model.trained import Model
from prospect.model.training import gather, train
from prospect.model.transfer import (
    as_in_training,
    differences,
    ground_needed,
    require_same_layers,
    spelt_as_in,
)
from prospect.pipeline.district import District, Job, working_on, write_metrics
from prospect.pipeline.result import Result
from prospect.products.maps import Map, evidence_maps, result_maps, write_maps
from prospect.products.scoring import Scored, score_area
from prospect.recipe.reading import read_recipe
from prospect.workers import Progress

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def run(
    recipe: str | Path,
    out: str | Path = "out",
    *,
    map_only: bool = False,
    workers: int | None = None,
    chunk: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Train on the recipe's deposits, validate, and write the maps, targets and report to `out`.

    `map_only` writes just the same prospectivity.tif and model. Work goes to the Dask `scheduler`, else
    to the caller's own Client, else to `workers` threads. Neither that nor `chunk` changes the result.
    """
    spec = read_recipe(recipe)
    district = District(recipe, spec)
    side, known = district.chunk_side(chunk), district.deposits()
    known.place()  # too few on the grid is known before any heavy work
    with working_on(district, out, "map", workers, scheduler, progress) as job:
        layers, area = job.evidence(widest_reach)
        data = gather(layers, area, known, spec.model.method == "published", spec.seed, job.workers)
        model = train(data, layers, area, spec.model, spec.seed, job.workers)
        save_model(model, job.folder.draft / "model.prospect")
        scores = job.folder.scratch / "scores"
        scored = score_area(
            model, data.stack, layers, area, scores, job.workers, chunk=side, with_trust=not map_only
        )
        maps = result_maps(scored, district.title)
        write_maps(maps, job.folder.draft, job.workers)
        metrics = job.metrics(layers, data.notes) | _summary(model, scored)
        metrics["deposits"] = {"used": len(data.deposits), "dropped": data.deposits.dropped}
        targets = None
        if not map_only:
            from prospect.model.explain import response_curves
            from prospect.model.validation import validate

            metrics["validation"] = validate(data.table, spec.model, spec.seed, job.workers)
            metrics["response"] = response_curves(model, data, layers, spec.seed)
            targets = _targets(job, model, data.stack, scored, known.shapes)
            _present(job, metrics, maps, layers, targets, data.deposits)
    metrics["notes"] += job.folder.notes
    return Result(job.folder.path, metrics, tuple(each.name for each in maps), targets)


def predict(
    model: str | Path,
    recipe: str | Path,
    out: str | Path = "out",
    *,
    workers: int | None = None,
    chunk: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Map the recipe's ground with a saved model. Ranks are shares of this ground, not the training area."""
    trained, spec = load_model(model), read_recipe(recipe)
    require_same_layers(trained, {name: layer.kind for name, layer in spec.layers.items()}, str(recipe))
    radii = {name: layer.radius for name, layer in trained.layers.items()}
    district = District(recipe, as_in_training(trained, spec), radii, partial(ground_needed, trained, spec))
    side = district.chunk_side(chunk)
    known = district.deposits(required=False) if spec.deposits else None
    district.files.append(str(Path(model).absolute()))
    with working_on(district, out, "prediction", workers, scheduler, progress) as job:
        layers, area = job.evidence(lambda _: trained.reach)
        layers = [spelt_as_in(trained, layer) for layer in layers]
        notes = differences(trained, layers, area, str(recipe))
        stack, scores = Stack(trained.terms, layers, area.grid, job.workers), job.folder.scratch / "scores"
        scored = score_area(trained, stack, layers, area, scores, job.workers, chunk=side, with_trust=True)
        maps = [each.cropped(district.window) for each in result_maps(scored, district.title)]
        write_maps(maps, job.folder.draft, job.workers)
        metrics = job.metrics(layers, notes) | _summary(trained, scored)
        deposits = known.place((area.holds, OUTSIDE)) if known else None
        targets = _targets(job, trained, stack, scored, known.shapes if known else None)
        _present(job, metrics, maps, layers, targets, deposits)
    metrics["notes"] += job.folder.notes
    return Result(job.folder.path, metrics, tuple(each.name for each in maps), targets)


def _summary(model: Model, scored: Scored) -> dict[str, Any]:
    area = {"cells": scored.area.cells, "km2": scored.area.square_metres / 1e6}
    return {"study_area": area, "model": model.training}


def _targets(
    job: Job, model: Model, stack: Stack, scored: Scored, deposits: np.ndarray | None
) -> "GeoDataFrame":
    from prospect.model.explain import leading_layers
    from prospect.products.targets import find_targets, write_targets

    targets = find_targets(scored, deposits, job.workers)
    peaks = stack.at(targets.pop("row").to_numpy(), targets.pop("col").to_numpy())
    ground = stack.at(*scored.area.sample(100, np.random.default_rng(0)))
    for columns in (peaks, ground):
        model.scaling.apply(columns)
    leaders = leading_layers(model, peaks, ground) if len(targets) else []
    for place in range(3):
        names = [names[place] if place < len(names) else "" for names in leaders]
        targets.insert(len(targets.columns) - 1, f"layer_{place + 1}", np.array(names, object))
    write_targets(targets, job.folder.draft)
    return targets


def _present(
    job: Job,
    metrics: dict[str, Any],
    maps: list[Map],
    layers: list[Stored],
    targets: "GeoDataFrame",
    deposits: Deposits | None,
) -> None:
    from geopandas import GeoDataFrame

    from prospect.products.presentation import Findings, present_run

    grid, draft = job.district.grid, job.folder.draft
    used = (
        GeoDataFrame({"row": deposits.numbers}, geometry=deposits.shapes, crs=grid.crs) if deposits else None
    )
    if used is not None:
        write_geopackage(used, draft / "deposits_used.gpkg", "deposits")
    metrics["targets"] = targets.drop(columns="geometry").replace({np.nan: None}).to_dict("records")
    write_metrics(metrics, draft / "metrics.json")
    evidence = [each.cropped(job.district.window) for layer in layers for each in evidence_maps(layer, grid)]
    job.workers.progress("Writing the report", 0, 1)
    present_run(Findings(metrics, {each.name: each for each in maps}, evidence, targets, used), draft)
    job.workers.progress("Writing the report", 1, 1)
