"""A page to draw on, in points from its top left. It is a vector PDF, and the PNG is that PDF rendered."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from io import BytesIO
from itertools import groupby
from pathlib import Path
from threading import Lock

import numpy as np
import pypdfium2
from PIL import Image
from reportlab import rl_config
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import getFont, registerFont, stringWidth
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from prospect.gis.cog import Colour
from prospect.products.palette import INK, WHITE

_REGULAR, _BOLD, _CHINESE = "DejaVuSans", "DejaVuSans-Bold", "STSong-Light"
_ONE_AT_A_TIME = Lock()  # neither ReportLab's fonts nor PDFium may be shared by threads


@cache
def _set_up() -> None:
    """The fonts come with Matplotlib, which is not imported: that would take longer than the drawing."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    for name in (_REGULAR, _BOLD):
        registerFont(TTFont(name, str(Path(spec.origin).parent / "mpl-data/fonts/ttf" / f"{name}.ttf")))
    registerFont(UnicodeCIDFont(_CHINESE))  # one of PDF's standard fonts, which the viewer supplies
    rl_config.useA85 = 0  # images stay binary


def _runs(text: str, bold: bool) -> list[tuple[str, str]]:
    """The text in pieces, each with a font that has its characters."""
    font = _BOLD if bold else _REGULAR
    glyphs = getFont(font).face.charToGlyph
    shown = (letter if letter.isprintable() else " " for letter in text)
    pieces = groupby(shown, lambda letter: ord(letter) in glyphs or ord(letter) > 0xFFFF)
    return [(font if own else _CHINESE, "".join(letters)) for own, letters in pieces]


def text_width(text: str, size: float, bold: bool = False) -> float:
    return sum(stringWidth(piece, font, size) for font, piece in _runs(text, bold))


def wrapped(text: str, size: float, width: float, most: int, bold: bool = False) -> list[str]:
    """At most `most` lines, broken at spaces where there are any."""
    lines: list[str] = []
    rest = " ".join(text.split())
    while rest and len(lines) < most:
        ends = np.cumsum([text_width(letter, size, bold) for letter in rest[:400]])
        end = max(int(np.searchsorted(ends, width)), 1)
        if end < len(rest) and len(lines) == most - 1:
            return [*lines, rest[: end - 2] + "…"]
        if end < len(rest) and " " in rest[: end + 1]:
            end = rest.rindex(" ", 0, end + 1)
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return lines


def _unit(colour: Iterable[int]) -> list[float]:
    return [channel / 255 for channel in colour]


class Page:
    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float,
        align: float = 0,
        bold: bool = False,
        ink: Colour = INK,
    ) -> None:
        """`y` is the baseline. `align` is 0 for left, 0.5 for centred and 1 for right."""
        line = self.canvas.beginText(x - align * text_width(text, size, bold), -y)
        line.setFillColorRGB(*_unit(ink))
        for font, piece in _runs(text, bold):
            line.setFont(font, size)
            line.textOut(piece)
        self.canvas.drawText(line)

    def paragraph(
        self, x: float, y: float, text: str, size: float, width: float, most: int = 3, bold: bool = False
    ) -> float:
        """Gives the `y` just below it."""
        for line in wrapped(text, size, width, most, bold):
            y += 1.3 * size
            self.text(x, y, line, size, bold=bold)
        return y + 0.4 * size

    def lines(self, lines: Iterable, colour: Colour, width: float, fill: Colour | None = None) -> None:
        paths = [np.multiply(line, (1, -1)).ravel().tolist() for line in lines]
        if paths:
            self.canvas.setStrokeColorRGB(*_unit(colour))
            self.canvas.setFillColorRGB(*_unit(fill or WHITE))
            self.canvas.setLineWidth(width)
            # ReportLab's own paths cost a Python call for each vertex.
            drawn = (("%.2f %.2f m " + "%.2f %.2f l " * (len(xy) // 2 - 1)) % tuple(xy) for xy in paths)
            self.canvas.addLiteral("\n".join(drawn) + ("b" if fill else "S"))

    def box(
        self, x: float, y: float, width: float, height: float, fill: Colour | None, edge: Colour = INK
    ) -> None:
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * (width, height) + (x, y)
        self.lines([corners], edge, 0.5, fill)

    def dots(self, points: np.ndarray, size: float) -> None:
        """White with a dark rim, which shows on any colour. Each is a very short line with round ends."""
        strokes = np.stack([points, np.add(points, (0.02, 0))], axis=1)
        self.lines(strokes, INK, size)
        self.lines(strokes, WHITE, 0.62 * size)

    def image(self, image: Image.Image, x: float, y: float, width: float, height: float) -> None:
        self.canvas.drawImage(ImageReader(image.convert("RGB")), x, -y - height, width, height)

    @contextmanager
    def at(self, x: float, y: float, turn: float = 0, clip: tuple[float, float] | None = None) -> Iterator:
        """Draw from another origin, turned clockwise in degrees, and within a width and height."""
        self.canvas.saveState()
        self.canvas.translate(x, -y)
        self.canvas.rotate(-turn)
        if clip:
            self.canvas.addLiteral(f"0 0 {clip[0]:.2f} {-clip[1]:.2f} re W n")
        yield
        self.canvas.restoreState()


@contextmanager
def new_page(size: tuple[float, float], title: str, png: Path, dpi: int, pdf: Path | None) -> Iterator[Page]:
    with _ONE_AT_A_TIME:
        _set_up()
        canvas = Canvas(BytesIO(), size, invariant=True, initialFontName=_REGULAR)
        canvas.setTitle(title)
        canvas.setAuthor("")
        canvas.setCreator("Prospect")
        canvas.translate(0, size[1])
        canvas.setLineCap(1)
        canvas.setLineJoin(1)
        yield Page(canvas)
        data = canvas.getpdfdata()
        with pypdfium2.PdfDocument(data) as document:
            bitmap = document[0].render(dpi / 72, rev_byteorder=True)
            image = bitmap.to_pil().copy()
            bitmap.close()
    image.save(png, compress_level=2, dpi=(dpi, dpi))
    if pdf:
        pdf.write_bytes(data)
