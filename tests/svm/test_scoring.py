import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from prospect.svm.kernels import KERNELS, Kernel, mean_squared_distance
from prospect.svm.scoring import Expansion, nearest_squared_distance

kernels = st.builds(
    Kernel,
    st.sampled_from(KERNELS),
    gamma=st.sampled_from([0.01, 0.3, 40.0]),
    degree=st.integers(1, 4),
    coef0=st.sampled_from([0.0, 1.0]),
    mix=st.sampled_from([0.0, 0.7, 1.0]),
)


def exact(kernel, a, b):
    rbf, dot = np.exp(-kernel.gamma * cdist(a, b, "sqeuclidean")), a @ b.T
    return {
        "rbf": rbf,
        "linear": dot,
        "poly": (kernel.gamma * dot + kernel.coef0) ** kernel.degree,
        "mixed": kernel.mix * rbf + (1 - kernel.mix) * (dot + kernel.coef0) ** kernel.degree,
    }[kernel.name]


def model(kernel, centres, features, outputs):
    rng = np.random.default_rng(0)
    return Expansion(
        kernel, rng.random((centres, features)), rng.normal(size=(centres, outputs)), rng.random(outputs)
    )


@given(kernels, st.integers(1, 20), st.sampled_from([1, 7, 240, 241, 487, 512]))
def test_matrices_match_float64(kernel, features, count):
    a, b = np.random.default_rng(0).random((2, count, features))
    np.testing.assert_allclose(kernel.matrix(a[:9], b), exact(kernel, a[:9], b), rtol=1e-5, atol=1e-6)
    gram = kernel.matrix(a)
    np.testing.assert_allclose(gram, exact(kernel, a, a), rtol=1e-5, atol=1e-6)
    assert gram.dtype == np.float32
    assert (gram == gram.T).all()


@given(kernels, st.integers(0, 70), st.integers(1, 150), st.integers(1, 9))
def test_scores_match_float64(kernel, centres, features, outputs):
    expansion = model(kernel, centres, features, outputs)
    rows = np.vstack([np.random.default_rng(1).random((300, features)), expansion.centres])
    values = exact(kernel, rows, expansion.centres)
    assert np.allclose(expansion.score_in_float64(rows), values @ expansion.weights + expansion.bias, 1e-8)
    error = np.abs(expansion.score(rows) - values @ expansion.weights - expansion.bias)
    assert (error <= 3e-5 * (1 + np.abs(values) @ np.abs(expansion.weights))).all()


@given(kernels, st.integers(1, 40), st.integers(1, 600))
def test_a_cell_scores_the_same_to_the_bit_wherever_it_lies(kernel, features, count):
    expansion, rng = model(kernel, 37, features, 2), np.random.default_rng(count)
    cells, picks = rng.random((features, 500), np.float32), rng.integers(500, size=count)
    expected = expansion.score_columns(cells)[:, picks]
    assert (expansion.score_columns(cells[:, picks]) == expected).all()
    assert (expansion.score(cells.T[picks]) == expected.T).all()


def test_a_narrow_kernel_on_widely_spread_rows_keeps_its_precision():
    centres = np.random.default_rng(0).random((20, 5)) * 1e4
    assert Expansion(Kernel(), centres, np.ones((20, 1)), np.zeros(1)).score(centres) == pytest.approx(1)


@pytest.mark.parametrize("name", KERNELS)
def test_nan_stays_in_its_own_cell(name):
    cells = np.ones((3, 500), np.float32)
    cells[1, 17] = np.nan
    assert np.flatnonzero(np.isnan(model(Kernel(name), 9, 3, 1).score_columns(cells))).tolist() == [17]


@given(st.integers(1, 30), st.integers(1, 40))
def test_nearest_squared_distance(count, features):
    rows = np.random.default_rng(0).random((300, features))
    expected = cdist(rows, rows[:count], "sqeuclidean").min(axis=1)
    np.testing.assert_allclose(nearest_squared_distance(rows[:count], rows.T), expected, rtol=1e-4, atol=1e-9)


def test_mean_squared_distance():
    rows = np.random.default_rng(0).random((30, 4))
    assert mean_squared_distance(rows) == pytest.approx(cdist(rows, rows, "sqeuclidean").mean())
    assert mean_squared_distance(np.full((7, 2), 0.1)) == 1


def test_refuses_cells_of_the_wrong_shape():
    with pytest.raises(ValueError, match="Expected 3 features"):
        model(Kernel(), 5, 3, 1).score_columns(np.ones((10, 3)))


def test_the_map_path_does_not_import_the_slow_libraries():
    code = "import sys, prospect.svm.search; print({'sklearn', 'scipy.optimize'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
