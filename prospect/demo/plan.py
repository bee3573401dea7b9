"""What is planted in the district: faults, intrusions, alteration and deposits. Lengths are cells."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

REFERENCE_CELLS = 1000 * 800


class Fault(NamedTuple):
    row: float
    col: float
    strike: float  # radians clockwise from north
    half_length: float
    phase: float
    throw: float  # how far it shifts the strata

    def bend(self, along: np.ndarray) -> np.ndarray:
        return 0.015 * self.half_length * np.sin(3 * along / self.half_length + self.phase)

    def at(self, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sin, cos, bend = math.sin(self.strike), math.cos(self.strike), self.bend(along)
        return self.row - along * cos + bend * sin, self.col + along * sin + bend * cos

    def frame(self, down: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distance along the fault and from it, for offsets from its middle."""
        sin, cos = math.sin(self.strike), math.cos(self.strike)
        along = across * sin - down * cos
        return along, across * cos + down * sin - self.bend(along)


@dataclass(frozen=True)
class Plan:
    seed: int
    major: list[Fault]
    minor: list[Fault]
    intrusions: np.ndarray  # row, col, radius
    halos: np.ndarray  # row, col, radius, strength
    deposits: np.ndarray  # row, col, million tonnes


def _faults(
    rng: np.random.Generator, shape: tuple[int, int], count: int, strikes: list[float], half_length: float
) -> list[Fault]:
    columns = (
        *rng.uniform(0, shape, (count, 2)).T,
        np.radians(np.resize(strikes, count) + rng.normal(0, 6, count)),
        half_length * rng.uniform(0.6, 1.5, count),
        rng.uniform(0, 2 * np.pi, count),
        rng.choice([-1, 1], count) * rng.uniform(0.04, 0.1, count) * half_length,
    )
    return [Fault(*values) for values in np.column_stack(columns).tolist()]


def _on_a_fault(rng: np.random.Generator, faults: list[Fault]) -> np.ndarray:
    fault = faults[rng.integers(len(faults))]
    return np.array(fault.at(np.array(rng.uniform(-0.8, 0.8) * fault.half_length)))


def _intrusions(
    rng: np.random.Generator, shape: tuple[int, int], count: int, major: list[Fault], scale: float
) -> np.ndarray:
    """Stocks that do not touch; most rose along a major fault."""
    placed = np.empty((0, 3))
    while len(placed) < count:
        radius = scale * rng.uniform(18, 42)
        centre = _on_a_fault(rng, major) if rng.random() < 0.7 else rng.uniform(0, shape)
        centre = centre + rng.normal(0, radius / 2, 2)
        inside = (centre > radius).all() and (centre < np.subtract(shape, radius)).all()
        if inside and (np.hypot(*(placed[:, :2] - centre).T) > 1.3 * (placed[:, 2] + radius)).all():
            placed = np.vstack([placed, [*centre, radius]])
    return placed


def _deposits(
    rng: np.random.Generator, shape: tuple[int, int], count: int, fertile: np.ndarray, major: list[Fault]
) -> np.ndarray:
    """Most lie near the margin of a fertile stock, some on a major fault, and a few anywhere."""
    placed = np.empty((0, 2))
    while len(placed) < count:
        control = rng.random()
        if control < 0.65:
            row, col, radius = rng.choice(fertile)
            angle, away = rng.uniform(0, 2 * np.pi), radius * rng.normal(0.9, 0.3)
            site = np.array([row + away * np.sin(angle), col + away * np.cos(angle)])
        else:
            site = _on_a_fault(rng, major) + rng.normal(0, 4, 2) if control < 0.92 else rng.uniform(0, shape)
        inside = (site > 2).all() and (site < np.subtract(shape, 2)).all()
        if inside and (np.hypot(*(placed - site).T) > 6).all():
            placed = np.vstack([placed, site])
    return np.column_stack([placed, rng.lognormal(3, 1.3, count)])


def _halos(rng: np.random.Generator, centres: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
    count = len(centres)
    return np.column_stack([centres, radii * rng.uniform(0.7, 1.3, count), rng.uniform(0.35, 1, count)])


def draw_plan(width: int, height: int, seed: int) -> Plan:
    rng, shape = np.random.default_rng(seed), (height, width)
    area = width * height / REFERENCE_CELLS
    scale = min(1, math.sqrt(min(shape) / 800))  # structures shrink to fit a small district
    major = _faults(rng, shape, max(3, round(9 * area**0.9)), [135, 135, 50], 280 * scale)
    minor = _faults(rng, shape, max(8, round(45 * area)), [50, 95, 10, 135], 50 * scale)
    intrusions = _intrusions(rng, shape, max(3, round(16 * area**0.65)), major, scale)
    fertile = intrusions[: math.ceil(0.7 * len(intrusions))]
    deposits = _deposits(rng, shape, min(100, round(60 + 12 * area)), fertile, major)
    # A quarter of the deposits are blind, and barren alteration lies among the rest.
    exposed = deposits[rng.random(len(deposits)) < 0.75, :2]
    barren = rng.uniform(0, shape, (max(4, round(25 * area)), 2))
    halos = [
        _halos(rng, fertile[:, :2], 1.1 * fertile[:, 2]) * [1, 1, 1, 0.6],
        _halos(rng, exposed + rng.normal(0, 3 * scale, exposed.shape), 9 * scale),
        _halos(rng, barren, 11 * scale),
    ]
    return Plan(seed, major, minor, intrusions, np.vstack(halos), deposits)
