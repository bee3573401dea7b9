"""The report's charts as positions and paths, which its template writes as SVG."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prospect.products.frame import round_ticks
from prospect.products.palette import VALUE_RAMP, css

_OURS, _FAINT = "#a51941", "#8a939e"
_RIVALS = "#0072b2", "#009e73", "#e69f00"
_LEFT, _RIGHT, _TOP, _BOTTOM = 54, 18, 10, 42
_MOST_CANDIDATES = 1500


def svg_path(lines: Iterable[np.ndarray]) -> str:
    return "".join("M" + ("%.1f %.1f " * len(line) % tuple(line.ravel().tolist())) for line in lines)


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def of_shares(cls, label: str, count: int = 5) -> "Axis":
        return cls(label, 0, 1, [(share, f"{share:.0%}") for share in np.linspace(0, 1, count + 1)])

    @classmethod
    def around(cls, label: str, values: ArrayLike, least: float = 1e-3, count: int = 5) -> "Axis":
        """With a margin, and spanning at least `least`."""
        low, high = float(np.min(values)), float(np.max(values))
        margin = max(0.05 * (high - low), (least - high + low) / 2)
        ticks = round_ticks(low - margin, high + margin, count)
        return cls(label, low - margin, high + margin, [(tick, f"{tick:z,.10g}") for tick in ticks])

    @classmethod
    def of_powers(cls, label: str, powers: np.ndarray) -> "Axis":
        low, high = int(np.floor(powers.min() - 0.01)), int(np.ceil(powers.max() + 0.01))
        ticks = range(low, high + 1, (high - low) // 7 + 1)
        return cls(label, low, high, [(power, f"{10.0**power:g}") for power in ticks])


@dataclass
class Chart:
    x: Axis
    y: Axis
    width: int = 480
    height: int = 340
    strokes: list[dict[str, Any]] = field(default_factory=list)
    left, top = _LEFT, _TOP

    @property
    def right(self) -> int:
        return self.width - _RIGHT

    @property
    def bottom(self) -> int:
        return self.height - _BOTTOM

    def across(self, x: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(x, float), (self.x.low, self.x.high), (self.left, self.right)).round(1)

    def down(self, y: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(y, float), (self.y.low, self.y.high), (self.bottom, self.top)).round(1)

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, width: float, label: str = "", dash: str = ""
    ) -> None:
        path = svg_path([np.column_stack([self.across(x), self.down(y)])])
        self.strokes.append({"path": path, "colour": colour, "width": width, "label": label, "dash": dash})

    def dots(self, x: ArrayLike, y: ArrayLike, colour: str, width: float, label: str = "") -> None:
        path = svg_dots(np.column_stack([self.across(x), self.down(y)]))
        self.strokes.append({"path": path, "colour": colour, "width": width, "label": label, "dash": ""})


def svg_dots(points: np.ndarray) -> str:
    """Lines of no length, whose round ends draw as dots."""
    return "M%.1f %.1fh0" * len(points) % tuple(points.ravel().tolist())


def prediction_rate(validation: dict[str, Any]) -> Chart:
    chart = Chart(
        Axis.of_shares("Share of the ground, best first"), Axis.of_shares("Held-out deposits found")
    )
    chart.line([0, 1], [0, 1], _FAINT, 1, "chance", "2 4")
    for number, (name, other) in enumerate(validation["baselines"].items()):
        dash = ("", "7 4", "1 4")[number % 3]
        chart.line(validation["area"], other["prediction_rate"], _RIVALS[number % 3], 1.6, name, dash)
    chart.line(validation["area"], validation["prediction_rate"], _OURS, 2.8, "this map")
    return chart


def prediction_area(validation: dict[str, Any]) -> Chart:
    chart = Chart(Axis.of_shares("Score threshold"), Axis.of_shares("Share"))
    threshold, crossing = 1 - np.array(validation["area"]), validation["prediction_area"]
    chart.line(threshold, threshold, _FAINT, 1.6, "ground ruled out")
    chart.line(threshold, validation["prediction_rate"], _OURS, 2.8, "held-out deposits kept")
    chart.dots([1 - crossing["area"]], [crossing["deposits"]], "#191e26", 9)
    return chart


def response(curve: dict[str, Any]) -> Chart:
    values = curve["values"]
    x = Axis.around(curve["unit"], values, least=float(np.ptp(values)) or abs(values[0]) or 1, count=3)
    chart = Chart(x, Axis.of_shares("Mean rank", 2), 230, 160)
    chart.line(values, curve["score"], _OURS, 2)
    chart.dots(values, curve["score"], _OURS, 4.5)
    return chart


def convergence(history: Sequence[float]) -> Chart:
    steps = np.arange(len(history))
    last = max(len(history) - 1, 1)
    ticks = [(tick, f"{tick:g}") for tick in round_ticks(0, last, min(last, 6))]
    chart = Chart(Axis("Iteration", 0, last, ticks), Axis.around("Best fitness so far", history, 0.01))
    chart.line(steps, history, _OURS, 2.4)
    chart.dots(steps, history, _OURS, 5)
    return chart


def landscape(candidates: Sequence[dict[str, float]]) -> Chart:
    """Each setting that was tried, in up to five groups by fitness."""
    table = np.array([(each["C"], each["gamma"], each["fitness"]) for each in candidates])
    table = table[np.argsort(-table[:, 2])][:: len(table) // _MOST_CANDIDATES + 1][::-1]
    (c, gamma), fitness = np.log10(table[:, :2].clip(1e-12)).T, table[:, 2]
    chart = Chart(Axis.of_powers("C", c), Axis.of_powers("gamma", gamma))
    groups = np.array_split(np.arange(len(table)), min(len(table), len(VALUE_RAMP)))
    for group, colour in zip(groups, VALUE_RAMP[::-1][-len(groups) :], strict=True):
        label = f"≤ {fitness[group[-1]]:.4f}"
        chart.dots(c[group], gamma[group], css(colour), 11 if len(table) < 100 else 6, label)
    return chart


def rose(kilometres: Sequence[float]) -> str:
    """Petals within a radius of 100, each with an area in proportion to its length of line."""
    radii = 100 * np.sqrt(np.tile(kilometres, 2) / max(kilometres))
    edges = np.linspace(0, 2 * np.pi, len(radii) + 1)
    rim = np.column_stack([np.sin(edges), -np.cos(edges)])
    return svg_path(
        np.array([(0, 0), *(rim[at : at + 2] * radius), (0, 0)]) for at, radius in enumerate(radii)
    )
