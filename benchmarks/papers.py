"""The published swarm-SVM experiments, scored on test rows that the search never saw.

Features are scaled to [0, 1] on the training rows. Every method gets the same splits and folds.
± is half a 95% interval. The output is Markdown.
"""

import argparse
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.tables import half_width, load, scaled_split
from prospect.svm.estimators import KernelSVC, SwarmSVC

SEVEN = ["iris", "wine", "glass", "sonar", "heart_statlog", "ionosphere", "breast_cancer_wisconsin"]


def splits(name, repeats, train_size=0.5, classes=None):
    X, y = load(name)
    keep = np.isin(y, classes or y)
    return [scaled_split(X[keep], y[keep], MinMaxScaler(), train_size, seed) for seed in range(repeats)]


def trial(parts, **options):
    """Test accuracy, best cross-validated accuracy, candidates tried and λ: one value of each per split."""
    results = []
    for seed, (X, y, X_test, y_test) in enumerate(parts):
        model = SwarmSVC(patience=None, random_state=seed, **options).fit(X, y)
        weight = 2 * model.best_params_.get("mix", 1) ** 0.5
        results.append(
            (model.score(X_test, y_test), model.best_score_, len(model.cv_results_["params"]), weight)
        )
    return np.array(results).T


def percent(values, sign="", train_size=0.5):
    return f"{100 * np.mean(values):{sign}.1f} ± {100 * half_width(values, 1 / train_size - 1):.1f}"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def ipso(repeats):
    heading("IPSO", "Table", "SVM", "GA", "PSO", "IPSO", "IPSO − PSO", "Candidates: GA, PSO, IPSO")
    search = {"particles": 40, "iterations": 50, "C": (0.01, 100), "gamma": (0.01, 100)}
    for name in ("wine", "iris", "ionosphere", "yeast"):
        parts = splits(name, repeats, classes=["MIT", "NUC", "CYT"] if name == "yeast" else None)
        plain = [KernelSVC().fit(X, y).score(X_test, y_test) for X, y, X_test, y_test in parts]
        runs = [trial(parts, method=method, **search) for method in ("ga", "pso", "ipso")]
        tried = ", ".join(f"{run[2].mean():.0f}" for run in runs)
        row(
            name,
            percent(plain),
            *(percent(run[0]) for run in runs),
            percent(runs[2][0] - runs[1][0], "+"),
            tried,
        )


def dpso(repeats):
    heading("DPSO on Iris", "Method", "RBF", "Mixed", "Mixed − RBF", "Best λ above 1.5")
    parts, wide, accuracy = splits("iris", 2 * repeats), (2**-10, 2**10), {}
    search = {"particles": 25, "iterations": 50, "C": wide, "gamma": wide, "degree": (1, 10)}
    for method in ("dpso1", "dpso2"):
        rbf, mixed = (trial(parts, method=method, kernel=kernel, **search) for kernel in ("rbf", "mixed"))
        high = f"{(mixed[3] > 1.5).sum()} of {len(parts)}"
        row(method, percent(rbf[0]), percent(mixed[0]), percent(mixed[0] - rbf[0], "+"), high)
        accuracy[method] = np.array([rbf[0], mixed[0]])
    row("dpso2 − dpso1", *(percent(gain, "+") for gain in accuracy["dpso2"] - accuracy["dpso1"]), "", "")


def tsba(repeats):
    heading("TSBA", "Table", "Grid", "GA", "TSBA", "TSBA − grid", "Best ten-fold: grid, GA, TSBA")
    search = {"particles": 20, "iterations": 100, "C": (2**-5, 2**5), "gamma": (2**-5, 2**5), "cv": 10}
    means = []
    for name in SEVEN:
        parts = splits(name, repeats, 0.75)
        runs = [trial(parts, method="grid", resolution=1, **search)]
        runs += [trial(parts, method=method, **search) for method in ("ga", "tsba")]
        seen = ", ".join(f"{100 * run[1].mean():.1f}" for run in runs)
        row(
            name,
            *(percent(run[0], "", 0.75) for run in runs),
            percent(runs[2][0] - runs[0][0], "+", 0.75),
            seen,
        )
        means.append(100 * np.mean(runs, axis=2))
    test, seen = np.mean(means, axis=0).T[:2]
    row(
        "mean",
        *(f"{one:.1f}" for one in test),
        f"{test[2] - test[0]:+.1f}",
        ", ".join(f"{one:.1f}" for one in seen),
    )


def dual_objective(model):
    beta = model.dual_coef_[0]
    return beta @ rbf_kernel(model.support_vectors_, gamma=1) @ beta / 2 - np.abs(beta).sum()


def dual(repeats):
    heading(
        "The dual on Iris", "Solver", "Accuracy", "Median steps", "Largest relative gap to libsvm's objective"
    )
    parts = splits("iris", 2 * repeats, classes=[1, 2])
    for solver in ("qpso", "pso", "smo"):
        results = []
        for seed, (X, y, X_test, y_test) in enumerate(parts):
            model = KernelSVC(C=100, gamma=1, solver=solver, random_state=seed).fit(X, y)
            exact = dual_objective(SVC(C=100, gamma=1, tol=1e-8).fit(X, y))
            results.append(
                (model.score(X_test, y_test), model.n_iter_, abs(dual_objective(model) / exact - 1))
            )
        accuracy, steps, gaps = np.array(results).T
        row(solver, percent(accuracy), f"{np.median(steps):.0f}", f"{gaps.max():.0e}")


EXPERIMENTS = {"ipso": ipso, "dpso": dpso, "tsba": tsba, "dual": dual}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    parser.add_argument(
        "--repeats", type=int, default=10, help="splits of each table; twice that for dpso and dual"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "The least populated class")
    with threadpool_limits(1):
        for experiment in arguments.only:
            EXPERIMENTS[experiment](arguments.repeats)
