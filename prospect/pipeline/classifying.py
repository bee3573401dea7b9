"""Multi-class maps (lithology, alteration type) from labelled ground."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from prospect.errors import InputError
from prospect.evidence.study_area import StudyArea
from prospect.gis.cog import BandInfo
from prospect.gis.grid import Window
from prospect.gis.tiles import Tiles
from prospect.model.classifier import Classifier, Examples, assess, first_of_each, fit_classifier
from prospect.model.labels import Labelled
from prospect.model.scaling import Scaling
from prospect.model.stack import Stack, values_at
from prospect.model.terms import FOR_CLASSES, LOCAL, columns_by_layer, plan_terms
from prospect.notes import noting
from prospect.pipeline.district import District, working_on, write_metrics
from prospect.pipeline.result import Result
from prospect.products.maps import Map, stored_band, unit_legend, write_maps
from prospect.recipe.reading import read_recipe
from prospect.workers import Progress

_TRAINING_ROWS = 4000


def classify(
    recipe: str | Path,
    out: str | Path = "out",
    *,
    workers: int | None = None,
    chunk: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Learn the classes in the recipe's [labels], and write classes.tif, confidence.tif and their test."""
    from prospect.products.presentation import present_classes

    spec = read_recipe(recipe).for_classification()
    district = District(recipe, spec)
    side, source = district.chunk_side(chunk), district.labels()
    with working_on(district, out, "classes", workers, scheduler, progress) as job:
        with noting(district.notes):
            labelled = source.cells(spec.seed, job.workers)
        layers, area = job.evidence(lambda area: 3 * LOCAL * area.side)
        sample = area.sample(20_000, np.random.default_rng(spec.seed))
        terms, notes = plan_terms(layers, area, values_at(layers, sample, job.workers), FOR_CLASSES)
        stack = Stack(terms, layers, area.grid, job.workers)
        examples, scaling = _examples(labelled, stack, area, sample, source.spec.path)
        absent = np.setdiff1d(np.arange(len(labelled.classes)), examples.labels)
        notes += [
            f"Class '{labelled.classes[label]}' has no usable cell, so it is not mapped." for label in absent
        ]
        if beyond := labelled.shapes - len(
            np.unique(labelled.owners[area.holds(labelled.rows, labelled.cols)])
        ):
            notes.append(
                f"{beyond:,} of {labelled.shapes:,} labels lie outside the study area and are left out."
            )

        validation, calibration = assess(examples, labelled.classes, spec.model, spec.seed, job.workers)
        with job.workers.joblib() as n_jobs:
            classifier = fit_classifier(examples, spec.model, spec.seed, n_jobs)
        tiles = Tiles(job.folder.scratch / "classes", tuple(area.chunks(side)), bands=2)
        painter = _Painter(stack, scaling, classifier, calibration, area.mask, tiles)
        job.workers.map("Classifying the ground", _Painter.paint, painter, tiles.windows)

        bands = {
            "classes": BandInfo("Class", classes=unit_legend(labelled.classes, first=1)),
            "confidence": BandInfo("Confidence: how often so clear a choice was right on held-out patches"),
        }
        maps = [
            Map(name, band, area.grid, area.mask.windows, partial(stored_band, tiles, index))
            for index, (name, band) in enumerate(bands.items())
        ]
        write_maps(maps, job.folder.draft, job.workers)
        setting = {"C": classifier.setting.C, "kernel_parameters": asdict(classifier.setting.kernel)}
        metrics: dict[str, Any] = job.metrics(layers, notes) | {
            "classes": list(labelled.classes),
            "training_cells": np.bincount(examples.labels, minlength=len(labelled.classes)).tolist(),
            "model": spec.model.model_dump() | setting,
            "validation": validation,
        }
        write_metrics(metrics, job.folder.draft / "metrics.json")
        if "confusion" in validation:
            _write_confusion(validation["confusion"], labelled.classes, job.folder.draft / "confusion.csv")
        present_classes(district.title, maps, job.folder.draft)
    metrics["notes"] += job.folder.notes
    return Result(job.folder.path, metrics, tuple(bands))


def _mostly_known(stack: Stack, columns: np.ndarray) -> np.ndarray:
    """A class guessed under cloud would look like any other, so such ground is left blank."""
    return np.isnan(columns[stack.own_columns()]).mean(axis=0) < 0.5


def _examples(
    labelled: Labelled, stack: Stack, area: StudyArea, sample: tuple[np.ndarray, np.ndarray], path: str
) -> tuple[Examples, Scaling]:
    """Standardised by the study area's own spread, which no label has touched."""
    ground = stack.at(*sample)
    scaling = Scaling.fit(ground, stack.by_unit, ranked=False)
    scaling.apply(ground)
    scaling = scaling.times(np.where(stack.by_unit, 2, 1 / np.maximum(ground.std(axis=1), 1e-3)))

    quota = _TRAINING_ROWS // len(labelled.classes)
    chosen = np.flatnonzero(area.holds(labelled.rows, labelled.cols))
    chosen = chosen[first_of_each(labelled.labels[chosen], 10 * quota)] if len(chosen) else chosen
    columns = stack.at(labelled.rows[chosen], labelled.cols[chosen])
    known = _mostly_known(stack, columns)
    scaling.apply(columns)
    layers = [own.tolist() for own in columns_by_layer(stack.terms).values()]
    examples = Examples(columns.T, labelled.labels[chosen], labelled.patches[chosen], layers)[known]
    if np.count_nonzero(np.bincount(examples.labels) >= 3) < 2:
        raise InputError(
            f"{path} gives only {len(examples.labels)} labelled cell(s) with evidence in the study area. "
            "At least two classes of three cells are needed. Label more ground, clear of cloud and nodata."
        )
    return examples[first_of_each(examples.labels, quota)], scaling


@dataclass(frozen=True)
class _Painter:
    stack: Stack
    scaling: Scaling
    classifier: Classifier
    calibration: tuple[float, float] | None
    mask: Tiles
    out: Tiles

    def paint(self, chunk: Window) -> None:
        inside = self.mask.read(chunk)[0]
        painted = np.full((2, *chunk.shape), np.nan, np.float32)
        intercept, slope = self.calibration or (np.nan, np.nan)
        for block, columns in self.stack.blocks(chunk, inside):
            known = _mostly_known(self.stack, columns)
            self.scaling.apply(columns)
            labels, margins = self.classifier.classify(columns)
            confidence = (1 + np.tanh((intercept + slope * margins) / 2)) / 2
            values = np.where(known, [labels + 1, confidence], np.nan)
            painted[:, *block.within(chunk)] = values.reshape(2, *block.shape)
        self.out.save(chunk, np.where(inside, painted, np.nan))


def _write_confusion(counts: list[list[int]], classes: tuple[str, ...], path: Path) -> None:
    """Each name follows its code, so that a spreadsheet takes none for a formula."""
    import pandas as pd

    names = [f"{code}: {name}" for code, name in enumerate(classes, 1)]
    pd.DataFrame(counts, names, names).to_csv(
        path, index_label="labelled as / mapped as", encoding="utf-8-sig"
    )
