"""Support vector machines: kernels, solvers, scoring, tuning and estimators."""
