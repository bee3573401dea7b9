"""The evidence layers alone, for a GIS."""

import shutil
from pathlib import Path

from prospect.evidence.naming import require_distinct
from prospect.pipeline.district import District, working_on, write_metrics
from prospect.pipeline.result import Result
from prospect.products.maps import evidence_maps, write_maps
from prospect.recipe.reading import read_recipe
from prospect.workers import Progress


def write_evidence(
    recipe: str | Path,
    out: str | Path = "out",
    *,
    workers: int | None = None,
    chunk: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Write every feature of every layer to `out`/evidence, with quick-looks. Needs no deposits."""
    from prospect.products.presentation import present_evidence

    district = District(recipe, read_recipe(recipe))
    district.chunk_side(chunk)
    with working_on(district, out, "evidence", workers, scheduler, progress) as job:
        layers, folder = job.stored(district.grid.tiles()), job.folder.draft / "evidence"
        maps = [each for layer in layers for each in evidence_maps(layer, district.grid)]
        require_distinct([each.name for each in maps], recipe)
        folder.mkdir()
        write_maps(maps, folder, job.workers)
        for layer in layers:
            for file in layer.vector_files:
                shutil.copyfile(file, folder / f"{layer.name}_{file.name}")
        metrics = job.metrics(layers, [])
        write_metrics(metrics, folder / "evidence.json")
        present_evidence(district.title, maps, folder, job.workers)
    metrics["notes"] += job.folder.notes
    return Result(job.folder.path / "evidence", metrics, tuple(each.name for each in maps))
