"""What the Python API hands back."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prospect.gis.paths import stamp

if TYPE_CHECKING:
    import xarray
    from geopandas import GeoDataFrame


@dataclass(frozen=True)
class Result:
    """A finished run. `maps` is read from its files when it is used."""

    folder: Path
    metrics: dict[str, Any]
    map_names: tuple[str, ...]
    targets: GeoDataFrame | None = None
    _stamps: dict[Path, object] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        paths = [self.folder / f"{name}.tif" for name in self.map_names]
        self._stamps.update({path: stamp(path) for path in paths})

    @cached_property
    def maps(self) -> xarray.Dataset:
        from prospect.pipeline.lazy import written_maps

        return written_maps(self._stamps)

    @property
    def prospectivity(self) -> xarray.DataArray:
        return self.maps["prospectivity"]

    @property
    def notes(self) -> list[str]:
        return self.metrics["notes"]

    def __repr__(self) -> str:
        return f"Result(folder={str(self.folder)!r}, maps={self.map_names})"
