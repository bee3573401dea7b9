"""Everything that is made for people to look at: the report, printed maps and GIS styles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geopandas import GeoDataFrame

from prospect.products.maps import Map
from prospect.workers import Workers


@dataclass(frozen=True)
class Findings:
    metrics: dict[str, Any]  # as in metrics.json; a prediction has no validation, response or deposits
    maps: dict[str, Map]  # prospectivity, classes, uncertainty, support
    evidence: list[Map]
    targets: GeoDataFrame
    deposits: GeoDataFrame | None


def present_run(findings: Findings, folder: Path) -> None:
    """`folder` already holds the GeoTIFFs and GeoPackages."""


def present_evidence(title: str, maps: list[Map], folder: Path, workers: Workers) -> None:
    """`folder` already holds each map's GeoTIFF, and GeoPackages of any lineaments and rings."""


def present_classes(title: str, maps: list[Map], folder: Path) -> None:
    """`folder` already holds classes.tif and confidence.tif."""
