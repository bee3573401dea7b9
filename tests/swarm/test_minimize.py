import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, OptimizeResult

from prospect.errors import InputError
from prospect.swarm import METHODS, minimize

# Optima lie away from the origin and the centre, so that a pull toward either cannot pass for skill.
OPTIMUM = np.array([61.0, -37.0, 12.0])
BOX = [(-100, 100)] * 3
GUIDED = [method for method in METHODS if method not in ("grid", "random")]


def sphere(x):
    return np.square(x - OPTIMUM).sum()


@pytest.mark.parametrize("method", GUIDED)
def test_finds_a_shifted_optimum_far_more_closely_than_chance(method):
    result = minimize(sphere, BOX, method=method)
    assert isinstance(result, OptimizeResult)
    assert result.x == pytest.approx(OPTIMUM, abs=1)
    assert result.fun < minimize(sphere, BOX, method="random").fun / 50
    assert not result.on_bound.any()


@given(st.sampled_from(list(METHODS)), st.integers(1, 9), st.integers(7, 12), st.integers(0, 99))
def test_accounts_for_every_evaluation(method, particles, iterations, seed):
    seen = {}

    def recorded(x):
        assert tuple(x) not in seen
        seen[tuple(x)] = np.floor(sphere(x) / 500)
        return seen[tuple(x)]

    result = minimize(recorded, BOX, method, particles, iterations, seed)
    assert result.nfev == len(seen) <= particles * (iterations + 1)
    assert result.fun == result.history[-1] == min(seen.values()) == seen[tuple(result.x)]
    assert (np.diff(result.history) <= 0).all()
    assert np.abs(list(seen)).max() <= 100
    again = minimize(lambda x: seen[tuple(x)], BOX, method, particles, iterations, seed)
    assert (again.x == result.x).all()


def test_ipso_gives_the_same_answer_wherever_the_problem_is_moved():
    here = minimize(sphere, BOX, iterations=10)
    there = minimize(lambda x: sphere(x - 5000), np.add(BOX, 5000), iterations=10)
    assert there.x - 5000 == pytest.approx(here.x)


def test_ipso_starts_on_the_logistic_map():
    points = []
    minimize(lambda x: points.append(x) or 0, [(0, 1)] * 2, particles=10, iterations=0)
    z = np.array(points)
    assert z[1:] == pytest.approx(4 * z[:-1] * (1 - z[:-1]))


def test_the_tabu_list_changes_the_path_only_when_a_listed_value_recurs():
    def path(method, later_value):
        points = []

        def f(x):
            points.append(tuple(x))
            return 0 if len(points) == 1 else later_value

        minimize(f, BOX, method, particles=10, iterations=5)
        return points

    assert path("tsba", 1) == path("bat", 1)
    assert path("tsba", 0) != path("bat", 0)


def test_reports_a_best_point_on_a_bound():
    result = minimize(sphere, Bounds([-100, -100, 12], [50, 100, 12]))
    assert result.on_bound.tolist() == [True, False, False]
    assert "bound" in result.message


def test_stops_early_and_restarts():
    assert minimize(lambda x: 1, BOX, "pso", patience=4).nit == 4
    assert len(minimize(lambda x: 1, BOX, "pso", patience=4, restarts=3).history) == 15
    assert minimize(lambda x: 1, BOX, "grid", patience=4).nfev == 12**3
    reached = minimize(sphere, BOX, target=5, restarts=3)
    assert reached.fun <= 5 < reached.history[-2]


def test_nan_is_the_worst_value():
    assert minimize(lambda x: np.nan if x[0] < 0 else sphere(x), BOX).fun < 0.01
    assert not minimize(lambda x: np.nan, BOX, iterations=2).success


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ispo"}, "Did you mean"),
        ({"particles": 0}, "particles"),
        ({"iterations": 2.5}, "iterations"),
        ({"bounds": [(1, 0)]}, "bounds"),
        ({"bounds": [(0, np.inf)]}, "bounds"),
        ({"bounds": [(0, 1)] * 30, "method": "grid"}, "30 dimensions"),
    ],
)
def test_refuses_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        minimize(sphere, **{"bounds": BOX, **options})
