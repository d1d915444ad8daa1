"""The values of one group column, in a form that does not depend on its dtype."""

from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayeskit._design.layout import PIPELINE_ADVICE
from bayeskit._design.table import as_array
from bayeskit._problem import Indices


def factorize(
    column: pd.Series, name: str, allow_fractions: bool = False
) -> tuple[Indices, NDArray[Any]]:
    """Return each row's code (-1 if missing) and the sorted labels that occur.

    Labels are booleans, 64-bit integers, or Python numbers or strings.
    """
    array = as_array(column) if isinstance(column.dtype, np.dtype) else column.array
    try:
        codes, distinct = pd.factorize(array)
    except TypeError as error:
        raise ValueError(
            f"Column {name!r} holds values that cannot be levels ({error}). "
            "Use text or whole numbers."
        ) from error
    values = np.asarray(distinct)
    present = ~pd.isna(values)
    if not (allow_fractions or isinstance(column.dtype, pd.CategoricalDtype)):
        _refuse_inexact(values[present], name)
    labels, ranks = np.unique(_plain(values[present], name), return_inverse=True)
    recode = np.full(len(values) + 1, -1)
    recode[:-1][present] = ranks
    return recode[codes], labels


def look_up(labels: NDArray[Any], known: NDArray[Any], name: str) -> Indices:
    """Return each label's position among the known ones, or -1."""
    if len(labels) and len(known) and _kind(labels[0]) != _kind(known[0]):
        raise ValueError(
            f"Column {name!r} holds {_kind(labels[0])}, such as "
            f"{labels[:1].item()!r}, but fit saw {_kind(known[0])}, such as "
            f"{known[:1].item()!r}, so no level could match. Give the column the type "
            "that it had in fit."
        )
    return _comparable(known).get_indexer(_comparable(labels))


def has_floats(labels: NDArray[Any]) -> bool:
    """Tell whether any label is a number that only a categorical dtype admits."""
    return "float" in pd.api.types.infer_dtype(labels)


def _kind(label: Any) -> str:
    return "text" if isinstance(label, str) else "numbers"


def _comparable(labels: NDArray[Any]) -> pd.Index:
    # To pandas, True is not 1.
    if pd.api.types.infer_dtype(labels) == "boolean":
        labels = labels.astype(np.int64)
    return pd.Index(labels, dtype=labels.dtype)


def _refuse_inexact(values: NDArray[Any], name: str) -> None:
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        values = np.array([v for v in values if isinstance(v, float | np.floating)])
    if values.dtype.kind != "f":
        return
    fractions = values[np.isinf(values) | (values != np.floor(values))]
    if len(fractions):
        raise ValueError(
            f"Group column {name!r} holds fractional numbers, such as {fractions[0]}, "
            f"which look like measurements and not like levels. {PIPELINE_ADVICE} If "
            "they are levels, give the column a categorical dtype."
        )
    rounded = values[np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)]
    if len(rounded):
        raise ValueError(
            f"Group column {name!r} holds ids, such as {rounded[0]:.0f}, that are too "
            f"long for {values.dtype}, so different ids may have been rounded to one. "
            "Keep them as integers or text, in a data frame."
        )


def _plain(values: NDArray[Any], name: str) -> NDArray[Any]:
    inferred = pd.api.types.infer_dtype(values)
    if inferred == "boolean":
        return values.astype(bool)
    if values.dtype.kind in "iuf":
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int64)
        if np.array_equal(whole, values):
            return whole
    if inferred == "string":
        return np.array(list(map(str.__str__, values)), dtype=object)

    labels = [_plain_label(value) for value in values]
    examples = {_kind(label): label for label in labels}
    if len(examples) > 1:
        raise ValueError(
            f"Column {name!r} mixes text, such as {examples['text']!r}, with "
            f"numbers, such as {examples['numbers']!r}. Convert it to one of the two."
        )
    small = all(isinstance(label, int) and abs(label) < 2**63 for label in labels)
    return np.array(labels, dtype=np.int64 if small else object)


def _plain_label(value: Any) -> int | float | str:
    """Keep numbers as numbers; dates, intervals and other objects become text."""
    if isinstance(value, date | np.datetime64):
        moment = pd.Timestamp(value)
        moment = moment.tz_convert("UTC") if moment.tz else moment
        return moment.isoformat().removesuffix("T00:00:00")
    if isinstance(value, np.timedelta64):
        return str(pd.Timedelta(value))
    if isinstance(value, Real | Decimal | np.bool_):
        number: Any = value
        whole = abs(number) != np.inf and number == int(number)
        return int(number) if whole else float(number)
    return str(value)
