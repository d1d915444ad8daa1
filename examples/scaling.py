"""Scaling a predictor changes neither the speed nor the answer.

Fits y = 1 + 2x + noise on raw, centred and standardised x. A plain sampler is slower
on the first, and the coefficients of the others are hard to read. Here the three agree,
in raw units. Run with: python examples/scaling.py
"""

from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeskit as bk

SCALERS = {
    "raw": "passthrough",
    "centred": StandardScaler(with_std=False),
    "standardised": StandardScaler(),
}


def main(n_draws=1500):
    X = pd.DataFrame({"x": np.linspace(0, 100, 200)})
    y = 1 + 2 * X["x"] + np.random.default_rng(0).normal(0, 50.5, len(X))
    model = bk.BayesianLinearRegression(n_draws=n_draws, random_state=0)
    clone(model).fit(X, y)  # so that no timing below includes loading the sampler

    rows = {}
    for name, scaler in SCALERS.items():
        started = perf_counter()
        pipeline = make_pipeline(scaler, clone(model)).fit(X, y)
        seconds = perf_counter() - started
        table = bk.summary(pipeline)  # undoes the scaler
        rows[name] = {
            "seconds": seconds,
            "least ESS": table["ess_bulk"].min().round(),
            **table["mean"],
            "coef_ as fitted": pipeline[-1].coef_[0],
        }
    result = pd.DataFrame(rows).T
    print(result.round(2).to_string())
    return result


if __name__ == "__main__":
    main()
