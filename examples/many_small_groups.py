"""Where pooling pays: the same number of rows, in ever more and smaller groups.

Ignoring the groups wastes what they tell. A dummy column for each trusts every group
alike, however much or little they truly differ. Partial pooling learns how much from
the data. Run with: python examples/many_small_groups.py
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import bayeskit as bk


def simulate(n_rows, n_groups, group_sd, rng):
    x, group = rng.normal(size=n_rows), np.arange(n_rows) % n_groups
    effects = rng.normal(0, group_sd, n_groups)
    y = rng.binomial(1, expit(x + effects[group]))
    return pd.DataFrame({"x": x, "group": group}), y


def with_groups_as(treatment):
    columns = make_column_transformer((treatment, ["group"]), remainder="passthrough")
    return make_pipeline(columns, LogisticRegression())


def main(n_train=2000, group_counts=(5, 50, 200, 500), group_sds=(0.4, 2.0)):
    models = {
        "no groups": with_groups_as("drop"),
        "dummies": with_groups_as(OneHotEncoder(handle_unknown="ignore")),
        "pooled": bk.HierarchicalLogisticRegression("group", random_state=0),
    }
    # One split, with many held-out rows, so that the scores have little noise.
    split = np.split(np.arange(10 * n_train), [n_train])
    rng, scores = np.random.default_rng(0), {}
    for sd in group_sds:
        for n_groups in group_counts:
            X, y = simulate(10 * n_train, n_groups, sd, rng)
            table = bk.compare(models, X, y, cv=[split]).table
            key = sd, n_groups, n_train // n_groups
            scores[key] = table.loc[list(models), ["auc", "log_loss"]].unstack()
    table = pd.DataFrame(scores).T.rename_axis(["group sd", "groups", "rows each"])
    print(table.round(3).to_string())
    return table


if __name__ == "__main__":
    main()
