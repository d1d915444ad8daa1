r"""From a competition's CSV files to a submission, by way of a fair comparison.

For the Titanic:

python examples/kaggle_submission.py train.csv test.csv --target Survived \
    --id PassengerId --groups Embarked --drop Name Ticket Cabin --labels
"""

import argparse

import pandas as pd
from sklearn.linear_model import LogisticRegression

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
    table = pd.read_csv(
        path,
        sep=args.sep,
        decimal=args.decimal,
        converters={args.id: str},
        dtype=dict.fromkeys(text, str),
        index_col=False,
    )
    if absent := [name for name in needed if name not in table]:
        raise ValueError(
            f"{path} has no column {absent}; its first line names {list(table)}. "
            "Check the names and --sep."
        )
    return table[table.replace({args.id: {"": None}}).notna().any(axis=1)]


def main(argv=None):
    args = parse(argv)
    unused = [args.target, args.id, *args.drop]
    train = read(args.train, args, unused + args.groups, [args.target, *args.groups])
    X, y = train.drop(columns=unused), train[args.target]
    # Whatever is text in training is text in the test file too, even if all digits.
    text = list(X.select_dtypes(exclude=["number", "bool"]))
    test = read(args.test, args, [args.id, *X], text)
    for name in text:
        new = ~test[name].isin(X[name])
        print(
            f"{name}: {X[name].nunique()} values, new in {new.mean():.0%} of test rows"
        )

    model = bk.scaled_pipeline(
        bk.HierarchicalLogisticRegression(
            args.groups, inference=args.inference, random_state=0
        )
    )
    baseline = bk.scaled_pipeline(LogisticRegression(max_iter=1000))
    models = {"bayeskit": model, "LogisticRegression": baseline}
    print(bk.compare(models, X, y, cv=args.folds))

    model.fit(X, y)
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
