"""Which column of X plays which part."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from reprlib import Repr

from bayeskit._design.specification import Column, Specification, TermKey
from bayeskit._design.table import Table

PIPELINE_ADVICE = (
    "An earlier pipeline step may have dropped, renamed, moved or scaled the column. "
    "bayeskit.scaled_pipeline(estimator) passes group columns through unchanged; in a "
    "ColumnTransformer of your own, use 'passthrough', verbose_feature_names_out=False "
    "and set_output(transform='pandas')."
)

_brief = Repr()
_brief.maxlist, _brief.maxstring = 20, 80


@dataclass(frozen=True)
class TermLayout:
    """The columns of one term."""

    name: str
    columns: tuple[int, ...]  # positions in X
    slopes: tuple[int, ...]  # positions among the predictors


@dataclass(frozen=True)
class Layout:
    """The column parameters of a specification, as positions."""

    predictors: tuple[int, ...]  # positions in X
    terms: tuple[TermLayout, ...]
    own_scales: dict[int, float]  # by position among the predictors


def lay_out(table: Table, spec: Specification) -> Layout:
    """Find every column that the parameters name."""
    groups = [_positions(table, term, "group_col") for term in spec.terms]
    names = [":".join(map(table.name, columns)) for columns in groups]
    _refuse_repeats(names, "group_col")

    if spec.predictors is None:
        used = {column for columns in groups for column in columns}
        predictors = tuple(c for c in range(table.n_columns) if c not in used)
    else:
        predictors = _positions(table, spec.predictors, "predictors")
    if not (predictors or groups or spec.fit_intercept):
        raise ValueError(
            "The model has no predictor, no group and no intercept. Name some "
            "predictors or set fit_intercept=True."
        )

    def among_predictors(columns: Iterable[Column], parameter: str) -> tuple[int, ...]:
        positions = _positions(table, columns, parameter)
        if others := set(positions).difference(predictors):
            raise ValueError(
                f"{parameter} names {table.name(min(others))!r}, which is not a "
                "predictor. Add it to predictors, or take it out of "
                f"{parameter}."
            )
        return tuple(map(predictors.index, positions))

    if isinstance(spec.varying_slopes, Mapping):
        keys = [_term_name(table, key, names) for key in spec.varying_slopes]
        _refuse_repeats(keys, "varying_slopes")
        slopes = {
            key: among_predictors(columns, "varying_slopes")
            for key, columns in zip(keys, spec.varying_slopes.values(), strict=True)
        }
    else:
        shared = among_predictors(spec.varying_slopes, "varying_slopes")
        slopes = dict.fromkeys(names, shared)

    scales = spec.prior_scale if isinstance(spec.prior_scale, Mapping) else {}
    scaled = among_predictors(scales, "prior_scale")
    return Layout(
        predictors=predictors,
        terms=tuple(
            TermLayout(name, columns, slopes.get(name, ()))
            for name, columns in zip(names, groups, strict=True)
        ),
        own_scales=dict(zip(scaled, scales.values(), strict=True)),
    )


def _term_name(table: Table, key: TermKey, names: list[str]) -> str:
    if isinstance(key, str):
        name = key
    else:
        columns = key if isinstance(key, tuple) else (key,)
        name = ":".join(map(table.name, _positions(table, columns, "varying_slopes")))
    if name not in names:
        raise ValueError(
            f"varying_slopes has the key {key!r}, which is not a term of group_col. "
            f"The terms are {names}."
        )
    return name


def _positions(
    table: Table, columns: Iterable[Column], parameter: str
) -> tuple[int, ...]:
    positions = tuple(
        _by_name(table, column, parameter)
        if isinstance(column, str)
        else _by_position(table, int(column), parameter)
        for column in columns
    )
    _refuse_repeats(map(table.name, positions), parameter)
    return positions


def _by_name(table: Table, name: str, parameter: str) -> int:
    if not (table.labels and table.has_names):
        raise ValueError(
            f"{parameter} names the column {name!r}, but X has no column names. Pass a "
            f"data frame, or give the column's position. {PIPELINE_ADVICE}"
        )
    if name in table.labels:
        return table.labels.index(name)
    similar = [label for label in table.labels if label.endswith(f"__{name}")]
    similar = similar or get_close_matches(name, table.labels, n=1)
    guess = f" Did you mean {similar[0]!r}?" if similar else ""
    raise ValueError(
        f"{parameter} names the column {name!r}, which is not in X: its columns are "
        f"{_brief.repr(table.labels)}.{guess} {PIPELINE_ADVICE}"
    )


def _by_position(table: Table, position: int, parameter: str) -> int:
    if not -table.n_columns <= position < table.n_columns:
        raise ValueError(
            f"{parameter} gives the position {position}, but X has {table.n_columns} "
            f"feature(s), counted from 0. {PIPELINE_ADVICE}"
        )
    labels = table.labels or []
    if position in labels and labels[position] != position:
        raise ValueError(
            f"{position} in {parameter} is ambiguous: it is the position of one column "
            "and the label of another. Use text names, as in X.rename(columns=str)."
        )
    return position % table.n_columns


def _refuse_repeats(names: Iterable[str], parameter: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{parameter} has {name!r} more than once. Keep one.")
