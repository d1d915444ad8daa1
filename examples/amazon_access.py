"""Kaggle's Amazon employee access: 32,769 requests, and nothing but ids.

Every column is a term, one of them with 7,518 levels, so this takes the approximate
engine. Run with: python examples/amazon_access.py train.csv
"""

import argparse

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import bayeskit as bk

# ROLE_CODE is left out: it repeats ROLE_TITLE.
TERMS = [
    "RESOURCE",
    "MGR_ID",
    "ROLE_ROLLUP_1",
    "ROLE_ROLLUP_2",
    "ROLE_DEPTNAME",
    "ROLE_TITLE",
    "ROLE_FAMILY_DESC",
    "ROLE_FAMILY",
]
# A tuple is one term, with a level for each combination: this manager's team may be
# refused that resource, though neither is unusual alone.
PAIRS = [
    ("RESOURCE", "MGR_ID"),
    ("RESOURCE", "ROLE_DEPTNAME"),
    ("RESOURCE", "ROLE_ROLLUP_2"),
    ("RESOURCE", "ROLE_FAMILY"),
    ("MGR_ID", "ROLE_FAMILY_DESC"),
    ("MGR_ID", "ROLE_TITLE"),
    ("ROLE_DEPTNAME", "ROLE_TITLE"),
]


def read(path):
    data = pd.read_csv(path, dtype=str, skipinitialspace=True, index_col=False)
    data = data.rename(columns=lambda name: name.strip().upper()).dropna(how="all")
    if absent := [name for name in ["ACTION", *TERMS] if name not in data]:
        raise ValueError(f"the first line must name {absent}, with commas between")
    action = pd.to_numeric(data["ACTION"], errors="coerce")
    if others := data["ACTION"][~action.isin([0, 1])].tolist():
        raise ValueError(f"ACTION must be 0 or 1, but a row has {others[0]!r}")
    return data.assign(ACTION=action)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", help="the competition's training file")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=1, help="fits to run at once")
    args = parser.parse_args(argv)
    data = read(args.csv)

    settings = {"inference": "approx", "random_state": 0}
    models = {
        "one-hot": make_pipeline(
            OneHotEncoder(handle_unknown="ignore"), LogisticRegression(max_iter=1000)
        ),
        "crossed": bk.HierarchicalLogisticRegression(TERMS, **settings),
        "with pairs": bk.HierarchicalLogisticRegression(TERMS + PAIRS, **settings),
    }
    X, y = data[TERMS], data["ACTION"]
    comparison = bk.compare(models, X, y, cv=args.folds, n_jobs=args.jobs)
    print(comparison)
    return comparison


if __name__ == "__main__":
    try:
        main()
    except (ValueError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
