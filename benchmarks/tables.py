"""Public tables and small measuring tools for the SVM benchmarks."""

import time

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import datasets
from sklearn.model_selection import train_test_split

from benchmarks.measuring import real_data

BUNDLED = {"iris": datasets.load_iris, "wine": datasets.load_wine, "diabetes": datasets.load_diabetes}


def load(name):
    """The features and targets of a UCI table, without the rows that have blanks."""
    if name in BUNDLED:
        return BUNDLED[name](return_X_y=True)
    if not (path := real_data() / "uci" / f"{name}.csv").is_file():
        raise SystemExit(f"{path} is missing. Set PROSPECT_TEST_DATA to the folder of public data.")
    table = pd.read_csv(path).dropna()
    return table.iloc[:, :-1].to_numpy(float), np.array(table.iloc[:, -1].tolist())


def scaled_split(X, y, scaler, train_size, seed):
    """Training and test rows, stratified, with the scaler fitted to the training rows alone."""
    X, X_test, y, y_test = train_test_split(X, y, train_size=train_size, stratify=y, random_state=seed)
    return scaler.fit_transform(X), y, scaler.transform(X_test), y_test


def cpu_time(work, repeats=1):
    """The least CPU seconds that `work()` takes, and its result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def half_width(values, test_over_train):
    """Half the 95% interval of a mean over random splits of one table.

    The splits share rows, so the variance has Nadeau and Bengio's correction.
    """
    count = len(values)
    return stats.t.ppf(0.975, count - 1) * np.std(values, ddof=1) * np.sqrt(1 / count + test_over_train)
