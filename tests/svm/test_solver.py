import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from prospect.svm import training
from prospect.svm.kernels import Kernel
from prospect.svm.solver import Duals, solve


def problem(count, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, 4))
    signs = np.where(rows[:, 0] * rows[:, 1] + 0.5 * rng.normal(size=count) > 0.3, 1.0, -1.0)
    signs[:2] = 1, -1
    box = rng.uniform(0.5, 2, count) * (np.arange(count) % 5 != 4)
    return rows, signs, box


def libsvm(gram, signs, box):
    used = box > 0
    peer = SVC(kernel="precomputed", tol=1e-7).fit(gram[used][:, used], signs[used], box[used])
    alpha = np.zeros(len(box))
    alpha[np.flatnonzero(used)[peer.support_]] = np.abs(peer.dual_coef_[0])
    return alpha, peer.decision_function(gram[:, used])


def objective(gram, signs, alpha):
    return (alpha * signs) @ gram @ (alpha * signs) / 2 - alpha.sum()


def assert_optimal(found, gram, signs, box):
    assert ((found.alpha >= 0) & (found.alpha <= box)).all()
    assert abs(found.alpha @ signs) < 1e-8 * box.max()
    best = objective(gram, signs, libsvm(gram, signs, box)[0])
    assert objective(gram, signs, found.alpha) == pytest.approx(best, rel=1e-4)
    assert found.decision == pytest.approx(gram @ (found.alpha * signs) + found.bias, abs=2e-4)


@given(
    st.integers(2, 400), st.sampled_from([1e-3, 0.1, 3, 300]), st.sampled_from([0.02, 0.5, 8]), st.booleans()
)
def test_reaches_the_optimum_of_libsvm_from_any_start(count, C, gamma, warm):
    rows, signs, box = problem(count, seed=count)
    gram, box = Kernel(gamma=gamma).matrix(rows), C * box
    start = np.random.default_rng(0).uniform(-C, 3 * C, count) if warm else None
    assert_optimal(solve(gram, signs, box, start), gram, signs, box)


@pytest.mark.parametrize("C", [0.02, 1, 100])
def test_held_out_rows_get_the_decision_values_of_libsvm(C):
    rows, signs, box = problem(403)
    gram = Kernel(gamma=0.3).matrix(rows)
    found = solve(gram, signs, C * box, tolerance=1e-6)
    assert found.decision == pytest.approx(libsvm(gram, signs, C * box)[1], abs=1e-4)


@pytest.mark.parametrize("solver", ["qpso", "pso"])
@pytest.mark.parametrize(("count", "C"), [(3, 1), (80, 0.1), (80, 100)])
def test_swarms_reach_the_same_optimum(solver, count, C):
    rows, signs, box = problem(count)
    gram = Kernel(gamma=0.5).matrix(rows)
    assert_optimal(solve(gram, signs, C * box, solver=solver), gram, signs, C * box)


def test_identical_rows_with_opposite_signs():
    rows, signs, box = problem(120)
    gram = Kernel().matrix(np.sign(rows[:, :2]))
    assert_optimal(solve(gram, signs, box), gram, signs, box)


def test_one_class_gives_a_constant():
    rows, signs, _ = problem(20)
    assert (solve(Kernel().matrix(rows), signs, (signs < 0) * 1.0).decision == -1).all()


@pytest.mark.parametrize("regression", [False, True])
def test_a_large_table_gives_the_same_model_without_its_whole_kernel_matrix(monkeypatch, regression):
    rows, signs, box = problem(500)
    duals = Duals.classification(signs[None], box)
    if regression:
        duals = Duals(np.sin(rows[None, :, 0]), -box[None], box[None], 0.1)
    whole = training.Trainer().use(Kernel(gamma=0.3), rows).solve(duals)
    sizes, matrix = [], Kernel.matrix
    monkeypatch.setattr(Kernel, "matrix", lambda self, a, out: sizes.append(len(a)) or matrix(self, a))
    monkeypatch.setattr(training, "MOST_ROWS_IN_MEMORY", 100)
    monkeypatch.setattr(training, "_FIRST_WORKING_ROWS", 16)
    parts = training.Trainer().use(Kernel(gamma=0.3), rows).solve(duals)
    assert max(sizes) <= 100
    assert parts.converged.all()
    assert parts.decision == pytest.approx(whole.decision, abs=0.01)


@pytest.mark.parametrize(
    ("solver", "most_rows"), [("smo", 8192), ("smo", 100), ("qpso", 8192), ("pso", 8192)]
)
@pytest.mark.parametrize("C", [0.01, 10])
def test_squared_loss_is_a_hard_margin_on_a_ridged_kernel(monkeypatch, solver, most_rows, C):
    monkeypatch.setattr(training, "MOST_ROWS_IN_MEMORY", most_rows)
    monkeypatch.setattr(training, "_FIRST_WORKING_ROWS", 16)
    rows, signs, box = problem(320)
    kernel, used = Kernel(gamma=0.3), box > 0
    gram = kernel.matrix(rows)[:, used].astype(float)
    peer = SVC(C=1e9, kernel="precomputed", tol=1e-7).fit(
        gram[used] + np.diag(0.5 / (C * box[used])), signs[used]
    )
    trainer = training.Trainer(solver, 1e-4, loss="squared").use(kernel, rows)
    found = trainer.solve(Duals.classification(signs[None], C * box))
    assert found.decision[0] == pytest.approx(peer.decision_function(gram), abs=2e-3)
