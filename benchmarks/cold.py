"""Five folds in a new process: ``python -m benchmarks.cold LIBRARY TABLE``."""

import sys

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

from benchmarks.samplers import N_CHAINS, N_CORES
from tests import datasets

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def with_bayeskit(X, y, groups):
    import bayeskit as bk

    model = bk.HierarchicalLogisticRegression(groups, random_state=0)
    return cross_val_score(
        model, X, y, cv=FOLDS, scoring="roc_auc", error_score="raise"
    )


def with_bambi(X, y, groups):
    import bambi

    terms = [f"(1 | {name})" if name in groups else name for name in X]
    data = X.astype(dict.fromkeys(groups, str)).assign(y=y)
    scores = []
    for train, test in FOLDS.split(X, y):
        model = bambi.Model(
            f"y ~ {' + '.join(terms)}", data.iloc[train], family="bernoulli"
        )
        fit = model.fit(
            inference_method="nutpie",
            chains=N_CHAINS,
            cores=N_CORES,
            random_seed=0,
            progressbar=False,
        )
        model.predict(fit, data=data.iloc[test], sample_new_groups=True)
        probability = fit["posterior"]["p"].mean(["chain", "draw"])
        scores.append(roc_auc_score(y.iloc[test], probability))
    return scores


if __name__ == "__main__":
    library, name = sys.argv[1:]
    X, y = getattr(datasets, name)()
    cross_validate = {"bayeskit": with_bayeskit, "bambi": with_bambi}[library]
    print(f"{np.mean(cross_validate(X, y, [c for c in X if c == 'district'])):.4f}")
