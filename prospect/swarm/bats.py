"""The bat algorithm, with or without a tabu list. Bats move one at a time."""

import math
from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from prospect.swarm.particles import Evaluate


def _bats(
    tabu_length: int, evaluate: Evaluate, rng: Generator, shape: tuple[int, int], iterations: int
) -> Iterator[None]:
    count, dimensions = shape
    x, velocity = rng.random(shape), np.zeros(shape)
    values, loudness, pulse = evaluate(x), np.ones(count), np.full(count, 0.5)
    leader, record = x[values.argmin()].copy(), values.min()
    tabu = deque([record], maxlen=tabu_length)
    yield
    for t in range(iterations):
        for i in range(count):
            flight = velocity[i] + rng.uniform(0, 2) * (leader - x[i])
            trial = x[i] + flight
            if rng.random() > pulse[i]:
                reach = 0.3 * (1 - t / iterations) ** 3 * loudness.mean()
                trial = leader + reach * rng.uniform(-1, 1, dimensions)
            trial = trial.clip(0, 1)
            value = evaluate(trial[None])[0]
            leads = value < record
            if leads:
                leader, record = trial, value
            elif any(math.isclose(value, listed, rel_tol=0, abs_tol=1e-12) for listed in tabu):
                continue
            velocity[i] = flight
            if (leads and tabu_length) or (value < values[i] and rng.random() < loudness[i]):
                x[i], values[i] = trial, value
                loudness[i] *= 0.9
                pulse[i] = 0.5 * (1 - math.exp(-0.9 * (t + 1)))
                tabu.append(value)
        yield


bat = partial(_bats, 0)
tsba = partial(_bats, 5)
