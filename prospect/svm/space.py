"""The search space: from points of the unit cube to SVM settings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prospect.errors import InputError
from prospect.svm.kernels import Kernel

Range = float | tuple[float, float]

KERNEL_PARAMETERS = {
    "rbf": ("gamma",),
    "poly": ("gamma", "degree"),
    "linear": (),
    "mixed": ("gamma", "degree", "mix"),
}
_MIX_STEPS = 20


class Setting(NamedTuple):
    """One model to try. `columns` is None when features are not being selected."""

    C: float
    kernel: Kernel
    epsilon: float = 0.0
    columns: tuple[int, ...] | None = None

    def select(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.columns is None else rows[:, self.columns]


class Space:
    """C, gamma and epsilon vary by ratio, the degree by whole numbers, and the mix as a square.

    Values snap to a lattice with about `resolution` octaves between neighbours, so that a swarm closing
    in on a point stops paying for differences too small to matter. A `resolution` of 0 turns that off.
    Each group of columns adds a coordinate, and is used when that exceeds one half.
    """

    def __init__(
        self, kernel: str, ranges: dict[str, Range], resolution: float, groups: Sequence[Sequence[int]] | None
    ) -> None:
        self.kernel, self.groups = Kernel(kernel).name, groups or ()
        if not 0 <= resolution < math.inf:
            raise InputError(f"resolution must be zero or more octaves, not {resolution}.")
        wanted = [name for name in ("C", "epsilon", *KERNEL_PARAMETERS[kernel]) if name in ranges]
        self.ranges = {name: _checked(name, ranges[name]) for name in wanted}
        self.axes = [name for name, (low, high) in self.ranges.items() if low < high]
        self._steps = np.array([_steps(name, *self.ranges[name], resolution) for name in self.axes])
        self.dimensions = max(len(self.axes) + len(self.groups), 1)

    def snap(self, points: np.ndarray) -> np.ndarray:
        values, votes = points[:, : len(self.axes)], points[:, len(self.axes) :]
        values = np.where(
            self._steps > 0, np.round(values * self._steps) / np.maximum(self._steps, 1), values
        )
        if not self.groups:
            return values
        used = votes > 0.5
        used[np.arange(len(votes)), votes.argmax(axis=1)] = True
        return np.hstack([values, used])

    def setting(self, point: np.ndarray) -> Setting:
        shares = dict(zip(self.axes, point.tolist(), strict=False))
        values = {name: _value(name, *limits, shares.get(name, 0.0)) for name, limits in self.ranges.items()}
        used = [group for group, on in zip(self.groups, point[len(self.axes) :], strict=True) if on]
        columns = tuple(sorted({int(column) for group in used for column in group})) or None
        C, epsilon = values.pop("C"), values.pop("epsilon", 0.0)
        degree = round(values.pop("degree", 3))
        return Setting(C, Kernel(self.kernel, degree=degree, **values), epsilon, columns)

    def on_bound(self, point: np.ndarray) -> tuple[str, ...]:
        return tuple(name for name, share in zip(self.axes, point, strict=False) if share in (0, 1))


def _checked(name: str, limits: Range) -> tuple[float, float]:
    try:
        low, high = np.broadcast_to(np.asarray(limits, float), 2).tolist()
    except ValueError:
        low = high = math.nan
    may_be_zero = name == "mix" or (name == "epsilon" and high == 0)
    if not (0 <= low <= high < math.inf and (low > 0 or may_be_zero)):
        raise InputError(f"{name} must be a positive number or a (low, high) pair of them, not {limits!r}.")
    if name == "mix" and high > 1:
        raise InputError(f"mix must lie between 0 and 1, not {limits!r}.")
    return low, high


def _steps(name: str, low: float, high: float, resolution: float) -> int:
    if name == "degree":
        return max(round(high - low), 1)
    if not resolution:
        return 0
    return _MIX_STEPS if name == "mix" else max(round(math.log2(high / low) / resolution), 1)


def _value(name: str, low: float, high: float, share: float) -> float:
    if share in (0, 1):
        return high if share else low
    if name == "degree":
        return low + share * (high - low)
    if name == "mix":
        return (math.sqrt(low) + share * (math.sqrt(high) - math.sqrt(low))) ** 2
    return low * (high / low) ** share
