"""Particle swarms on the unit cube.

Every optimiser is a generator. It is given `evaluate`, which maps points (n, d) to values (n,), and
it yields once after the starting population and once after each iteration.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

Evaluate = Callable[[np.ndarray], np.ndarray]


class _Swarm:
    """Positions and each particle's best, which only a strict improvement replaces."""

    def __init__(self, evaluate: Evaluate, start: np.ndarray) -> None:
        self.evaluate = evaluate
        self.x, self.best, self.values = start, start.copy(), evaluate(start)

    @property
    def leader(self) -> np.ndarray:
        return self.best[self.values.argmin()]

    def move_to(self, positions: np.ndarray) -> None:
        self.x = positions.clip(0, 1)
        values = self.evaluate(self.x)
        better = values < self.values
        self.best[better], self.values[better] = self.x[better], values[better]

    def pull(self, rng: Generator, attractor: np.ndarray) -> np.ndarray:
        return rng.random(self.x.shape) * (attractor - self.x)


def _inertial(
    inertia: Callable[[_Swarm, float], float | np.ndarray],
    evaluate: Evaluate,
    rng: Generator,
    shape: tuple[int, int],
    iterations: int,
) -> Iterator[None]:
    swarm = _Swarm(evaluate, rng.random(shape))
    velocity = rng.uniform(-0.1, 0.1, shape)
    yield
    for t in range(iterations):
        pull = 1.5 * swarm.pull(rng, swarm.best) + 1.5 * swarm.pull(rng, swarm.leader)
        velocity = (inertia(swarm, t / iterations) * velocity + pull).clip(-0.2, 0.2)
        aim = swarm.x + velocity
        swarm.move_to(aim)
        velocity[aim != swarm.x] = 0
        yield


def _unlikeness(swarm: _Swarm) -> np.ndarray:
    """0 for a particle on the leader, rising to 1 at a tenth of the cube's diagonal."""
    distance = np.sqrt(np.square(swarm.x - swarm.leader).mean(axis=1, keepdims=True))
    return np.where(distance < 0.001, 0, np.minimum(distance / 0.1, 1))


# The three differ only in their inertia.
pso = partial(_inertial, lambda swarm, progress: 0.9 - 0.5 * progress)
dpso1 = partial(_inertial, lambda swarm, progress: 0.2 + 0.8 * _unlikeness(swarm) * (1 - progress))
dpso2 = partial(_inertial, lambda swarm, progress: 0.2 + 0.8 * _unlikeness(swarm) * (1 - progress) ** 2)


def ipso(evaluate: Evaluate, rng: Generator, shape: tuple[int, int], iterations: int) -> Iterator[None]:
    """A chaotic start, a third attractor and momentum, in a form that does not favour the origin."""
    swarm = _Swarm(evaluate, _logistic_map(rng, shape))
    momentum = np.zeros(shape)
    yield
    for _ in range(iterations):
        before = swarm.x
        pull = swarm.pull(rng, swarm.best) + swarm.pull(rng, swarm.leader)
        swarm.move_to(before + pull + 0.5 * swarm.pull(rng, _betters(swarm)) + 0.5 * momentum)
        momentum = swarm.x - before
        yield


def _logistic_map(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    points = rng.uniform(0.01, 0.99, shape)
    for k in range(1, len(points)):
        following = 4 * points[k - 1] * (1 - points[k - 1])
        trapped = np.abs(4 * following - np.round(4 * following)) < 1e-9  # quarters lead to a fixed point
        points[k] = np.where(trapped, points[k], following)
    return points


def _betters(swarm: _Swarm) -> np.ndarray:
    """For each particle, the mean of the bests between its own and the leader's; the leader if none."""
    between = (swarm.values < swarm.values[:, None]) & (swarm.values > swarm.values.min())
    count = between.sum(axis=1, keepdims=True)
    return np.where(count > 0, between @ swarm.best / np.maximum(count, 1), swarm.leader)


def qpso(evaluate: Evaluate, rng: Generator, shape: tuple[int, int], iterations: int) -> Iterator[None]:
    """Quantum-behaved: each particle is drawn afresh around a point between its best and the leader."""
    swarm = _Swarm(evaluate, rng.random(shape))
    yield
    for t in range(iterations):
        centre = swarm.leader + rng.random(shape) * (swarm.best - swarm.leader)
        reach = (1 - 0.5 * t / iterations) * np.abs(swarm.best.mean(axis=0) - swarm.x)
        swarm.move_to(centre + reach * rng.laplace(size=shape))
        yield
