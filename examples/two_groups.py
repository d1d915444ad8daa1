"""Two groups, as a predictor and as levels: a model that is hard for a plain sampler.

With only two levels, the data fix their difference but not how the rest is shared
between them and the intercept. Run with: python examples/two_groups.py [CSV]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import bayeskit as bk

COLUMNS = ["y", "x1", "x2"]


def simulate(n_rows=2000):
    rng = np.random.default_rng(0)
    x1, x2 = rng.normal(0, 2, n_rows), rng.integers(2, size=n_rows)
    y = rng.binomial(1, expit(1.4 - 1.6 * x1 - 3.4 * x2))
    return pd.DataFrame({"y": y, "x1": x1, "x2": x2})


def read(path):
    data = pd.read_csv(path, skipinitialspace=True, index_col=False)
    data = data.rename(columns=lambda name: name.strip().lower()).dropna(how="all")
    if data.empty:
        raise ValueError(f"{path} has no rows")
    if not set(COLUMNS) <= set(data):
        raise ValueError(
            f"the first line must name {COLUMNS}, with commas between; got {list(data)}"
        )
    numbers = data[COLUMNS].apply(pd.to_numeric, errors="coerce")
    valid = np.isfinite(numbers["x1"]) & numbers[["y", "x2"]].isin([0, 1]).all(axis=1)
    if not valid.all():
        raise ValueError(
            "x1 must be a number, and y and x2 must be 0 or 1; a row has "
            f"{data.loc[valid.idxmin(), COLUMNS].to_dict()}"
        )
    return numbers


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "csv", nargs="?", help="y (0 or 1), x1 and x2 (0 or 1); simulated if left out"
    )
    parser.add_argument("--draws", type=int, default=1000, help="kept per chain")
    args = parser.parse_args(argv)
    data = read(args.csv) if args.csv else simulate()
    y, sampling = data["y"], {"n_draws": args.draws, "random_state": 0}

    for predictors in (["x1"], ["x1", "x2"]):
        # So wide a prior gives nearly the maximum likelihood estimates.
        flat = bk.BayesianLogisticRegression(prior_scale=100, **sampling)
        X = data[predictors]
        auc = roc_auc_score(y, flat.fit(X, y).decision_function(X))
        print(f"y ~ {' + '.join(predictors)}: training AUC {auc:.4f}")
        print(bk.summary(flat).round(3).to_string(), end="\n\n")

    pooled = bk.HierarchicalLogisticRegression(
        group_col="x2", group_prior="cauchy", group_prior_scale=5, **sampling
    ).fit(data[["x1", "x2"]], y)
    print(f"y ~ x1 + (1 | x2): {pooled.diagnostics_.n_divergent:.0f} divergences")
    print(bk.summary(pooled).round(3).to_string())
    print("\nLevel 0 minus level 1")
    print(bk.contrast(pooled, "x2", 0, 1).round(3).to_string())


if __name__ == "__main__":
    try:
        main()
    except (ValueError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
