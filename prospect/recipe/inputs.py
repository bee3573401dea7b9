"""The keys that every input shares."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo
from pyproj import CRS
from pyproj.exceptions import CRSError

from prospect.gis.paths import anchored


def _anchor(path: str, info: ValidationInfo) -> str:
    return anchored(path, (info.context or {}).get("folder", Path.cwd()))


def _known_crs(name: Any) -> Any:
    try:
        CRS(name)
    except CRSError:
        raise ValueError(f"'{name}' is not a CRS. Write it like \"EPSG:32750\"") from None
    return f"EPSG:{name}" if isinstance(name, int) else name


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


FilePath = Annotated[str, Field(min_length=1), AfterValidator(_anchor)]
FilePaths = Annotated[
    list[FilePath], Field(min_length=1), BeforeValidator(listed, json_schema_input_type=str | list[str])
]
CrsName = Annotated[str, BeforeValidator(_known_crs, json_schema_input_type=str | int)]
Metres = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Section(BaseModel):
    """A table of the recipe. The text under each key is its entry in the reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


class Input(Section):
    crs: CrsName | None = None
    """The CRS of a file that has none."""


class VectorKeys(Input):
    where: str | None = None
    """Keep only the rows that pass, such as `commodity == 'Cu' and tonnes > 1000`."""
    layer: str | None = None
    """The layer or sheet, in a file that has several."""
    x: str | None = None
    """A table's easting or longitude column. Usual names are found without it."""
    y: str | None = None
    """A table's northing or latitude column."""
    encoding: str | None = None
    """The text encoding of a table or shapefile that is not UTF-8, such as `gbk` or `cp1252`."""

    def reader_keys(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in VectorKeys.model_fields}


class VectorInput(VectorKeys):
    path: FilePath
    """Any vector format, or a CSV or Excel table of points."""
