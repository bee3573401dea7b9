"""What the swarms are compared with, on the same budget of particles × (iterations + 1) points."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from prospect.errors import InputError
from prospect.swarm.particles import Evaluate


def ga(evaluate: Evaluate, rng: Generator, shape: tuple[int, int], iterations: int) -> Iterator[None]:
    """Real-coded, with binary tournaments, blend crossover, Gaussian mutation and one elite."""
    count = shape[0]
    x = rng.random(shape)
    values = evaluate(x)
    yield
    for _ in range(iterations):
        a, b = rng.integers(count, size=(2, 2, count))
        mother, father = x[np.where(values[a] <= values[b], a, b)]
        blend = np.where(rng.random((count, 1)) < 0.8, rng.uniform(-0.5, 1.5, shape), 0)
        mutation = np.where(rng.random(shape) < 0.2, rng.normal(0, 0.1, shape), 0)
        children = (mother + blend * (father - mother) + mutation).clip(0, 1)
        children[0] = x[values.argmin()]
        x, values = children, evaluate(children)
        yield


def grid(evaluate: Evaluate, rng: Generator, shape: tuple[int, int], iterations: int) -> Iterator[None]:
    """The finest even grid, corners included, that the budget allows."""
    count, dimensions = shape
    budget = count * (iterations + 1)
    side = int(budget ** (1 / dimensions) + 1e-9)
    if side < 2:
        raise InputError(
            f"A grid over {dimensions} dimensions needs at least 2**{dimensions} points, but particles and "
            f"iterations allow {budget}. Raise them, or choose another method."
        )
    points = np.indices([side] * dimensions).reshape(dimensions, -1).T / (side - 1)
    for first in range(0, len(points), count):
        evaluate(points[first : first + count])
        yield


def random(evaluate: Evaluate, rng: Generator, shape: tuple[int, int], iterations: int) -> Iterator[None]:
    for _ in range(iterations + 1):
        evaluate(rng.random(shape))
        yield
