"""report.html: one offline file, with the verdict first."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from geopandas import GeoDataFrame

from prospect.model.deposits import rows_by_reason
from prospect.products import charts
from prospect.products.frame import Frame
from prospect.products.maps import Map
from prospect.products.pictures import Picture
from prospect.products.templating import write_template

_SIDE = 4000  # of the map, in the units of its paths
_DETAIL = 1.2  # in those units: half a cell of the finest picture
_EVIDENCE_PIXELS = 3_000_000  # shared by all evidence, so the file stays small however many layers there are
_MOST_CURVES = 24
_NOT_VALIDATED = (
    "This map applies a saved model to this ground and has not been tested here. "
    "A model that did well in one district can fail in another."
)


def verdict(metrics: dict[str, Any]) -> list[str]:
    return metrics["validation"]["verdict"] if "validation" in metrics else [_NOT_VALIDATED]


def write_report(
    title: str,
    metrics: dict[str, Any],
    results: Sequence[Picture],
    evidence: Sequence[Map],
    targets: GeoDataFrame,
    deposits: GeoDataFrame | None,
    path: Path,
) -> None:
    frame = Frame.fitted(results[0].map.grid, _SIDE, _SIDE)
    side = min(int(math.sqrt(_EVIDENCE_PIXELS / max(len(evidence), 1))), 800)
    validation = metrics.get("validation", {})
    tested = validation if validation.get("auc") is not None else None
    write_template(
        "report.html",
        path,
        title=title,
        metrics=metrics,
        verdict=verdict(metrics),
        tested=tested,
        frame=frame,
        results=results,
        evidence=[Picture.of(each, side) for each in evidence],
        targets=_targets(targets, frame),
        deposits=_deposits(deposits, frame),
        curves=_leading_curves(metrics.get("response", []), validation.get("importance", [])),
        most_curves=_MOST_CURVES,
        dropped=rows_by_reason(metrics.get("deposits", {}).get("dropped", [])),
        charts=charts,
    )


def _targets(targets: GeoDataFrame, frame: Frame) -> list[dict[str, Any]]:
    rows = targets.replace({np.nan: None}).to_dict("records")
    for row in rows:
        row["path"] = charts.svg_path(frame.lines([row["geometry"]], _DETAIL))
        row["peak"] = [round(float(value), 1) for value in frame.place(row["x"], row["y"])]
    return rows


def _deposits(deposits: GeoDataFrame | None, frame: Frame) -> dict[str, Any] | None:
    if deposits is None:
        return None
    return {
        "count": len(deposits),
        "dots": charts.svg_dots(frame.dots(deposits.geometry, _DETAIL)),
        "outlines": charts.svg_path(frame.lines(deposits.geometry, _DETAIL)),
    }


def _leading_curves(curves: list[dict], importance: list[dict]) -> list[dict]:
    place = {entry["layer"]: number for number, entry in enumerate(importance)}
    return sorted(curves, key=lambda curve: place.get(curve["layer"], len(place)))
