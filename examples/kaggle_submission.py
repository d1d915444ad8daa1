r"""From a competition's CSV files to a submission, by way of a fair comparison.

For the Titanic:

python examples/kaggle_submission.py train.csv test.csv --target Survived \
    --id PassengerId --groups Embarked --drop Name Ticket Cabin --labels
"""

import argparse
import sys
from functools import partial

import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bayeskit as bk


def parse(argv):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("train")
    add("test")
    add("--target", required=True, help="the column of classes to predict")
    add("--id", required=True, help="the column that names each row")
    add("--groups", nargs="*", default=[], help="columns whose levels are pooled")
    add("--drop", nargs="*", default=[], help="columns to leave out")
    add("--labels", action="store_true", help="submit classes, not probabilities")
    add("--out", default="submission.csv")
    add("--inference", choices=["nuts", "approx"], default="nuts")
    add("--folds", type=int, default=5)
    add("--sep", default=",", help="what separates the columns in both files")
    add("--decimal", default=".", help="the decimal mark in both files")
    return parser.parse_args(argv)


def read(path, args, needed, text):
    """Read a file, with ids exactly as they are written and ``text`` as text."""
    load = partial(
        pd.read_csv, path, sep=args.sep, decimal=args.decimal, index_col=False
    )
    try:
        names = load(nrows=0).columns.str.strip().tolist()
        if absent := [name for name in needed if name not in names]:
            raise ValueError(
                f"it has no column {absent}; its first line names {names}. Check the "
                "names and --sep."
            )
        load = partial(load, header=0, names=names, low_memory=False)
        table = load(dtype=dict.fromkeys(text, str), na_values=[" "])
        ids = load(usecols=[args.id], dtype=str, na_filter=False)[args.id]
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    for name in text_columns(table):
        table[name] = table[name].str.strip()
    table[args.id] = ids.mask(ids == "")
    if (table := table.dropna(how="all")).empty:
        raise ValueError(f"{path} has no rows.")
    return table


def text_columns(table):
    return [name for name in table if infer_dtype(table[name]) == "string"]


def read_competition(args):
    """Return the training columns, the target and the test table."""
    unused = [args.target, args.id, *args.drop]
    train = read(args.train, args, unused + args.groups, [args.target, *args.groups])
    X, y = train.drop(columns=unused).dropna(axis=1, how="all"), train[args.target]
    if (counts := y.value_counts()).min() == 1:
        raise ValueError(
            f"{args.target} is {counts.idxmin()!r} in only one row. It must hold "
            "classes; remove any row of totals or units."
        )
    # Whatever is text in training is text in the test file too, even if all digits.
    test = read(args.test, args, [args.id, *args.groups], text_columns(X))
    if absent := [name for name in X if name not in test]:
        print(f"Leaving out {absent}, which {args.test} lacks", file=sys.stderr)
    return X.drop(columns=absent), y, test


def report_values(name, known, tested):
    """Show what might pass unnoticed: new values, and two spellings of one."""
    new = tested.notna() & ~tested.isin(known)
    print(f"{name}: {known.nunique()} values, new in {new.mean():.0%} of test rows")
    values = pd.concat([known, tested]).dropna().drop_duplicates()
    plain = values.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if alike := sorted(values[plain.duplicated(keep=False)], key=str.casefold):
        print(f"{name}: these count as different: {alike[:6]}", file=sys.stderr)


def main(argv=None):
    args = parse(argv)
    X, y, test = read_competition(args)
    for name in text_columns(X):
        report_values(name, X[name], test[name])

    model = bk.scaled_pipeline(
        bk.HierarchicalLogisticRegression(
            args.groups, inference=args.inference, random_state=0
        )
    )
    model.fit(X, y)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text_columns(X)),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    baseline = make_pipeline(columns, LogisticRegression(max_iter=1000))
    models = {"bayeskit": model, "LogisticRegression": baseline}
    print(bk.compare(models, X, y, cv=args.folds))

    if args.labels:
        submission = pd.DataFrame({args.target: model.predict(test)})
    elif len(model.classes_) == 2:
        print(f"Submitting the probability that {args.target} is {model.classes_[1]}")
        submission = pd.DataFrame({args.target: model.predict_proba(test)[:, 1]})
    else:
        submission = pd.DataFrame(model.predict_proba(test), columns=model.classes_)
    submission.insert(0, args.id, test[args.id].to_numpy())
    submission.to_csv(args.out, index=False)
    print(f"Wrote {len(submission):,} rows to {args.out}")


if __name__ == "__main__":
    try:
        main()
    except (ValueError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
