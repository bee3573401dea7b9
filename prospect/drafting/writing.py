"""From findings to the text of a recipe."""

import json
import math
import textwrap
from pathlib import Path
from typing import Any

from prospect.drafting.findings import GUESS, NEEDED, Finding
from prospect.evidence.naming import feature_names
from prospect.gis.crs import LON_LAT, reproject, utm_code
from prospect.gis.grid import Grid, grid_over
from prospect.gis.overlap import overlapping

_KINDS = ("imagery", "surface", "categories", "structures", "samples")
_FEWEST_SIDE, _USUAL_SIDE, _MOST_SIDE = 300, 500, 10_000  # cells along a side of the grid
_HEADER = [
    "# A draft by `prospect init`. Check each guess, then run `prospect check` on this file.",
    "# Paths are relative to this file, and lengths are metres.",
]


def recipe_text(findings: list[Finding], folder: Path) -> str:
    layers = [each for each in findings if each.role in _KINDS]
    layers.sort(key=lambda each: each.cell or math.inf)  # the finest raster leads, and gives the extent
    deposits, area = _best(findings, "deposits"), _best(findings, "area")
    blocks = [_HEADER, _grid(layers, area, folder)]
    if deposits:
        blocks.append(_table("deposits", deposits, folder))
    else:
        blocks.append([f"# {NEEDED}a file of known deposits. (`prospect evidence` works without one.)"])
        blocks[-1] += ["# [deposits]", '# path = "deposits.csv"']
    for name, layer in zip(feature_names(_label(each) for each in layers), layers, strict=True):
        blocks.append(_table(f"layers.{name if name.isascii() else _value(name)}", layer, folder))
    if not layers:
        blocks.append([f"# {NEEDED}at least one layer of evidence: a raster, geology or faults."])
    for unused in (each for each in findings if each.role == "unused"):
        part = f" ({unused.name})" if "layer" in unused.keys else ""
        blocks.append(_comment(f"Not used: {_paths(unused, folder)}{part}. {unused.remarks[0]}"))
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _best(findings: list[Finding], role: str) -> Finding | None:
    """The likeliest finding for a role that only one can have. The others become unused."""
    rivals = sorted(
        (each for each in findings if each.role == role), key=lambda each: each.merit, reverse=True
    )
    for other in rivals[1:]:
        other.role, other.remarks = "unused", [f"It could be the {role} instead."]
        rivals[0].remarks.append(f"Or use {other.files[0].name}.")
    return rivals[0] if rivals else None


def _label(layer: Finding) -> str:
    if layer.role == "imagery":
        return "scene"
    is_folder = len(layer.files) > 1 or layer.files[0].suffix == ".adf"
    return layer.files[0].parent.name if is_folder else layer.name


def _grid(layers: list[Finding], area: Finding | None, folder: Path) -> list[str]:
    raster = next((each for each in layers if each.cell and each.crs), None)
    keys: dict[str, Any] = {}
    remarks = area.remarks if area else []
    if not area and (area := _whole_map(layers)):
        remarks = [f"{GUESS}the study area is the ground that {area.files[0].name} maps."]
    guide = next((each for each in (area, raster, *layers) if each and each.crs), None)
    if guide is None:
        keys = {"area": _paths(area, folder)} if area else {}
        needed = f"# {NEEDED}the map's CRS, as `crs` in [grid]."
        return ["[grid]", needed, '# crs = "EPSG:32750"', *_assignments(keys)] if area else []
    side, metres = _frame(guide).cell_metres, raster.cell if raster and raster.cell else math.inf
    if side / metres < _FEWEST_SIDE and not all(each.cell for each in layers):
        metres = float(f"{side / _USUAL_SIDE:.1g}")  # coarse cells would blur the vector layers
    elif side / metres > _MOST_SIDE or math.isinf(metres):
        metres = float(f"{side / _MOST_SIDE:.1g}")
    if raster and metres == raster.cell and _serves_as_grid(raster):
        keys["like"] = _paths(raster, folder)
    else:
        keys = _metric_crs(guide) | {"resolution": float(f"{metres:.3g}")}
    if area:
        keys |= {"area": _paths(area, folder)} | ({"layer": area.name} if "layer" in area.keys else {})
    remarks = [f"{GUESS}cells of about {metres:.4g} m.", *remarks]
    return ["[grid]", *(line for remark in remarks for line in _comment(remark)), *_assignments(keys)]


def _whole_map(layers: list[Finding]) -> Finding | None:
    """The first wall-to-wall map, unless another lies mostly beside it, as the next sheet does."""
    maps = [each for each in layers if each.is_map]
    frames = [_frame(each) for each in maps if each.crs]
    nested = (
        {max(one, other) for one, other, share in overlapping(frames) if share > 0.5} if frames else set()
    )
    return maps[0] if maps and len(nested) >= len(frames) - 1 else None


def _serves_as_grid(raster: Finding) -> bool:
    is_plain = len(raster.files) == 1 and raster.role != "imagery" and "crs" not in raster.keys
    return is_plain and raster.crs is not None and raster.crs.is_projected


def _frame(finding: Finding) -> Grid:
    """The finding's extent as a single cell."""
    assert finding.crs is not None
    west, south, east, north = finding.bounds
    return grid_over(finding.crs, finding.bounds, east - west or 1e-3, north - south or 1e-3)


def _metric_crs(guide: Finding) -> dict[str, str]:
    if guide.role == "area" and "crs" in guide.keys:  # an area without a CRS is read in the grid's
        return {"crs": guide.keys["crs"]}
    frame = _frame(guide)
    if frame.crs.is_projected and (code := frame.crs.to_authority()):
        return {"crs": ":".join(code)}
    longitude, latitude = reproject(*frame.centre, frame.crs, LON_LAT)
    return {"crs": f"EPSG:{utm_code(float(longitude), bool(latitude >= 0))}"}


def _table(title: str, finding: Finding, folder: Path) -> list[str]:
    kind = {"kind": finding.role} if finding.role in _KINDS else {}
    return [
        f"[{title}]",
        *(line for remark in finding.remarks for line in _comment(remark)),
        *_assignments(kind | {"path": _paths(finding, folder)} | finding.keys),
        *(f"# {line}" for line in _assignments(finding.offers)),
    ]


def _paths(finding: Finding, folder: Path) -> str | list[str]:
    paths = [file.relative_to(folder).as_posix() for file in finding.files]
    return paths[0] if len(paths) == 1 else paths


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _comment(text: str) -> list[str]:
    lines = [_one_line(text)] if text.startswith(NEEDED) else textwrap.wrap(_one_line(text), 100)
    return [f"# {line}" for line in lines]


def _value(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(_one_line(value) if isinstance(value, str) else value, ensure_ascii=False)


def _assignments(keys: dict[str, Any]) -> list[str]:
    return [f"{key} = {_value(value)}" for key, value in keys.items()]
