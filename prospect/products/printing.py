"""A map on an A4 sheet, with legend, scale bar, north arrow, graticule and CRS."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from geopandas import GeoDataFrame
from PIL import Image

from prospect.gis.cog import Colour
from prospect.gis.crs import crs_label
from prospect.products.frame import Frame, on_earth, round_below, round_ticks
from prospect.products.page import Page, new_page, text_width, wrapped
from prospect.products.palette import INK, KNOWN_TARGET, NEW_TARGET, WHITE
from prospect.products.pictures import Picture

_A4 = 595.28, 841.89
_MARGIN, _LABELS, _PANEL, _USUAL_TOP = 28, 14, 150, 92  # points
_CORNER = 20
_POINT = 0.0254 / 72  # metres
_GRATICULE = 120, 130, 142
_BEST, _NUMBERED, _MOST_CLASSES = 10, 15, 26


@dataclass(frozen=True)
class Overlay:
    """Lines or outlines over the map."""

    label: str
    geometries: np.ndarray
    colour: Colour


@dataclass(frozen=True)
class Sheet:
    title: str
    remark: str  # under the title
    picture: Picture
    overlays: Sequence[Overlay] = ()
    deposits: GeoDataFrame | None = None
    targets: GeoDataFrame | None = None


def target_colour(status: str) -> Colour:
    return KNOWN_TARGET if status == "known" else NEW_TARGET


def print_sheet(sheet: Sheet, png: Path, dpi: int, pdf: Path | None = None) -> None:
    """Upright or on its side, whichever gives the larger map."""
    grid, edge = sheet.picture.map.grid, _MARGIN + _LABELS

    def fitted(size: tuple[float, float], top: float) -> tuple[Frame, float]:
        room = size[0] - 2 * edge - _PANEL
        frame = Frame.fitted(grid, room, size[1] - top - edge)
        return frame, edge + (room - frame.width) / 2

    size = max((_A4[::-1], _A4), key=lambda size: fitted(size, _USUAL_TOP)[0].width)
    start = min(fitted(size, _USUAL_TOP)[1], size[0] / 6)
    with new_page(size, sheet.title, png, dpi, pdf) as page:
        top = page.paragraph(start, _MARGIN - 10, sheet.title, 15, size[0] - 2 * start, 2, bold=True)
        top = page.paragraph(start, top - 2, sheet.remark, 7.5, size[0] - 2 * start, 7) + 22
        frame, left = fitted(size, top)
        with page.at(left, top, clip=(frame.width, frame.height)):
            _ground(page, frame, sheet)
        with page.at(left, top):
            _border(page, frame)
        with page.at(left + frame.width + _LABELS + 10, top):
            _panel(page, frame, sheet)


def _ground(page: Page, frame: Frame, sheet: Sheet) -> None:
    page.image(sheet.picture.image, 0, 0, *frame.size_of(sheet.picture.grid))
    page.lines([line for _, _, line in frame.graticule], _GRATICULE, 0.25)
    for overlay in sheet.overlays:
        lines = frame.lines(overlay.geometries, 0.15)
        if sheet.targets is None:  # evidence can be dark anywhere
            page.lines(lines, WHITE, 1.6)
        page.lines(lines, overlay.colour, 0.7)
    if sheet.deposits is not None:
        page.lines(frame.lines(sheet.deposits.geometry, 0.15), WHITE, 0.4)
        page.dots(frame.dots(sheet.deposits.geometry, 0.5), 3.6 if len(sheet.deposits) < 500 else 2)
    if sheet.targets is not None:
        _number_targets(page, frame, _highlights(sheet.targets))


def _highlights(targets: GeoDataFrame) -> GeoDataFrame:
    """The best few, which are often known ground, and then the best that are not."""
    return targets[(targets["rank"] <= _BEST) | (targets["status"] != "known")][:_NUMBERED]


def _number_targets(page: Page, frame: Frame, targets: GeoDataFrame) -> None:
    """Each number takes the nearest place that covers no peak and no other number."""
    peaks = np.column_stack(frame.place(targets["x"], targets["y"]))
    turns = np.radians(np.arange(12) * 30 - 45)
    offsets = np.vstack([np.column_stack([np.cos(turns), np.sin(turns)]) * far for far in (16, 26, 38)])
    taken = peaks
    for peak, status in zip(peaks, targets["status"], strict=True):
        places = np.clip(peak + offsets, 7, (frame.width - 7, frame.height - 7))
        room = np.linalg.norm(places[:, None] - taken, axis=2).min(axis=1)
        taken = np.vstack([taken, places[room.clip(max=14).argmax()]])
        page.lines([[peak, taken[-1]]], WHITE, 1.3)
        page.lines([[peak, taken[-1]]], target_colour(status), 0.6)
    for (x, y), rank, status in zip(taken[len(peaks) :], targets["rank"], targets["status"], strict=True):
        _badge(page, x, y, rank, status)


def _badge(page: Page, x: float, y: float, rank: int, status: str) -> None:
    page.lines([[(x, y), (x + 0.02, y)]], WHITE, 11.5)
    page.lines([[(x, y), (x + 0.02, y)]], target_colour(status), 10.3)
    page.text(x, y + 2.1, str(rank), 5.8 if rank < 100 else 4.4, 0.5, bold=True, ink=WHITE)


def _border(page: Page, frame: Frame) -> None:
    """Longitude and latitude below and to the left; the CRS's own coordinates above and to the right."""
    page.box(0, 0, frame.width, frame.height, None)
    for label, meridian, line in frame.graticule:
        for x, y in line[[0, -1]]:
            if meridian and y > frame.height - 0.01:
                _tick(page, x, y, 0, label, outward=1)
            elif not meridian and x < 0.01:
                _tick(page, x, y, -90, label, outward=-1)
    if not frame.grid.crs.is_geographic:
        west, south, east, north = frame.grid.bounds
        clear = _CORNER * (east - west) / frame.width  # labels must not meet at a corner
        for x in round_ticks(west, east, max(int(frame.width / 85), 1)):
            if x < east - clear:
                _tick(page, float(frame.place(x, north)[0]), 0, 0, f"{x:z,.10g}", outward=-1)
        for y in round_ticks(south, north, max(int(frame.height / 85), 1)):
            _tick(page, frame.width, float(frame.place(east, y)[1]), -90, f"{y:z,.10g}", outward=1)


def _tick(page: Page, x: float, y: float, turn: float, label: str, outward: int) -> None:
    with page.at(x, y, turn):
        page.lines([[(0, 0), (0, 3 * outward)]], INK, 0.5)
        page.text(0, 2.3 + 7.7 * outward, label, 6.5, 0.5)


def _panel(page: Page, frame: Frame, sheet: Sheet) -> None:
    picture, grid = sheet.picture, frame.grid
    heading = "Prospectivity rank" if picture.map.name == "prospectivity" else picture.caption
    y = page.paragraph(0, -4, heading, 8.5, _PANEL, bold=True) + 6
    y = (_classes if picture.has_classes else _ramp)(page, y, picture)
    y = _symbols(page, y + 6, sheet)
    y = _scale_and_north(page, y + 14, frame)
    code = crs_label(grid.crs)
    system = grid.crs.name if code == grid.crs.name else f"{grid.crs.name} ({code})"
    if code == grid.crs.name and grid.crs.coordinate_operation:
        system += f" ({grid.crs.coordinate_operation.method_name})"
    cell = round(grid.cell_metres, 2 if grid.cell_metres < 100 else 0)
    facts = [f"CRS: {system}", f"Units: {grid.crs.axis_info[0].unit_name}. Cells: {cell:,g} m"]
    for fact in facts + ["Graticule: WGS 84"] * on_earth(grid):
        y = page.paragraph(0, y, fact, 6.5, _PANEL) - 2
    if sheet.targets is not None and len(sheet.targets):
        _target_list(page, y + 22, _highlights(sheet.targets))


def _ramp(page: Page, y: float, picture: Picture) -> float:
    height = 14 * (len(picture.keys) - 1)
    page.image(Image.fromarray(picture.shades[::-1, None].repeat(8, axis=1)), 0, y, 16, height)
    page.box(0, y, 16, height, None)
    for place, key in enumerate(picture.keys[::-1]):
        page.lines([[(16, y + 14 * place), (19, y + 14 * place)]], INK, 0.5)
        page.text(23, y + 14 * place + 2.5, key.label, 7)
    return y + height + 6


def _classes(page: Page, y: float, picture: Picture) -> float:
    for key in picture.keys[:_MOST_CLASSES]:
        page.box(0, y, 16, 8, key.colour)
        page.text(23, y + 6.5, "".join(wrapped(key.label, 7, _PANEL - 23, 1)), 7)
        y += 11
    if (more := len(picture.keys) - _MOST_CLASSES) > 0:
        y = page.paragraph(23, y - 2, f"and {more} more", 7, _PANEL)
    return y


def _symbols(page: Page, y: float, sheet: Sheet) -> float:
    page.box(0, y, 16, 8, WHITE)
    labels = ["No data", *(overlay.label for overlay in sheet.overlays)]
    for place, overlay in enumerate(sheet.overlays, 1):
        page.lines([[(0, y + 12 * place + 4), (16, y + 12 * place + 4)]], overlay.colour, 1.2)
    if sheet.deposits is not None:
        page.dots(np.array([(8, y + 12 * len(labels) + 4)]), 4.5)
        labels.append(f"Known deposit ({len(sheet.deposits):,})")
    for place, label in enumerate(labels):
        page.text(23, y + 12 * place + 6.5, label, 7)
    return y + 12 * len(labels)


def _scale_and_north(page: Page, y: float, frame: Frame) -> float:
    metres = round_below(105 * frame.metres_per_unit)
    length = metres / frame.metres_per_unit
    for quarter in range(4):
        page.box(quarter * length / 4, y + 18, length / 4, 3.5, WHITE if quarter % 2 else INK)
    number, unit = (metres / 1000, "km") if metres >= 1000 else (metres, "m")
    page.text(0, y + 14, "0", 6.5, 0.5)
    page.text(length - text_width(f"{number:g}", 6.5) / 2, y + 14, f"{number:g} {unit}", 6.5)
    ratio = float(f"{frame.metres_per_unit / _POINT:.3g}")
    page.text(0, y + 31, f"1:{ratio:,.0f} on A4, at the centre", 6.5)
    with page.at(_PANEL - 12, y + 14, frame.north()):
        page.lines([[(0, -11), (5, 10), (0, 5)]], INK, 0.5, WHITE)
        page.lines([[(0, -11), (-5, 10), (0, 5)]], INK, 0.5, INK)
        page.text(0, -14, "N" if on_earth(frame.grid) else "Grid N", 8, 0.5, bold=True)
    return y + 33


def _target_list(page: Page, y: float, targets: GeoDataFrame) -> None:
    page.text(0, y, "Leading targets", 8.5, bold=True)
    for x, heading, align in ((72, "km²", 1), (80, "Leading layer", 0)):
        page.text(x, y + 12, heading, 6.5, align, bold=True)
    for place, target in enumerate(targets.itertuples()):
        line = y + 23 + 11.5 * place
        _badge(page, 5, line - 2.3, target.rank, target.status)
        page.text(13, line, target.status.replace("unchecked", ""), 6.5)
        page.text(72, line, f"{float(f'{target.area_km2:.3g}'):,g}", 6.5, 1)
        page.text(80, line, "".join(wrapped(target.layer_1, 6.5, _PANEL - 80, 1)), 6.5)
