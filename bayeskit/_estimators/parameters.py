"""Checks on an estimator's parameters, which need no data."""

from collections.abc import Callable, Collection, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from bayeskit._design.specification import Column, Specification
from bayeskit._nuts.settings import Settings
from bayeskit._problem import DEGREES_OF_FREEDOM

_SEED_LIMIT = 2**31
_MIN_DRAWS = 4  # R-hat splits each chain in two and needs a variance of each half
_POSITIVE = "a positive, finite number"
_COLUMNS = "a list of column names or positions"


class Parameters:
    """Reads parameters one by one, refusing any that is not of its form."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def specification(self, classify: bool) -> Specification:
        """Return the parameters that define the model."""
        prior = self.choice("prior", [*DEGREES_OF_FREEDOM, "horseshoe"])
        prior_scale = self._get(
            "prior_scale",
            f"{_POSITIVE}, a mapping from columns to such numbers, or 'learn'",
            lambda v: (
                _is_positive(v)
                or _is_word(v, "learn")
                or _is_mapping(v, _is_column, _is_positive)
            ),
        )
        if prior == "horseshoe" and _is_word(prior_scale, "learn"):
            raise ValueError(
                "prior_scale='learn' cannot be used with prior='horseshoe', which "
                "learns its own global scale. Give prior_scale a number, the width of "
                "the slab, and guide the shrinkage with expected_nonzero."
            )
        return Specification(
            classify=classify,
            prior=prior,
            prior_scale=prior_scale,
            expected_nonzero=self._or_auto("expected_nonzero", _POSITIVE, _is_positive),
            autoscale=self._flag("autoscale"),
            fit_intercept=self._flag("fit_intercept"),
            intercept_prior_scale=self._scale("intercept_prior_scale"),
            class_weight=self._class_weight() if classify else None,
            **(self._groups() if "group_col" in self._values else {}),
        )

    def settings(self) -> Settings:
        """Return the parameters that steer the sampler."""
        n_warmup = self._or_auto("n_warmup", "a positive integer", _at_least(1))
        target_accept = self._or_auto(
            "target_accept",
            "a number above 0 and below 1",
            lambda v: _is_positive(v) and v < 1,
        )
        verbose = self._or_auto(
            "verbose", "True or False", lambda v: isinstance(v, Integral | np.bool_)
        )
        return Settings(
            n_draws=self._count("n_draws", _MIN_DRAWS),
            n_chains=self._count("n_chains", 1),
            n_warmup=None if n_warmup is None else int(n_warmup),
            target_accept=None if target_accept is None else float(target_accept),
            n_jobs=self.n_jobs(),
            verbose=None if verbose is None else bool(verbose),
            seed=self._seed(),
        )

    def n_jobs(self) -> int | None:
        """Return the number of jobs as joblib counts them, or None for "auto"."""
        if self._values["n_jobs"] is None:
            return effective_n_jobs(None)
        n_jobs = self._or_auto(
            "n_jobs", "None or a non-zero integer", lambda v: _is_integer(v) and v != 0
        )
        return None if n_jobs is None else int(n_jobs)

    def choice(self, name: str, options: Collection[str]) -> str:
        """Return a parameter that must be one of some words."""
        expected = f"one of {', '.join(map(repr, options))}"
        return self._get(name, expected, lambda v: _is_word(v, *options))

    def _get(self, name: str, expected: str, is_valid: Callable[[Any], bool]) -> Any:
        value = self._values[name]
        if not is_valid(value):
            raise ValueError(f"{name} must be {expected}; got {value!r}.")
        return value

    def _or_auto(self, name: str, expected: str, is_valid: Callable[..., bool]) -> Any:
        if _is_word(self._values[name], "auto"):
            return None
        return self._get(name, f"'auto', or {expected}", is_valid)

    def _flag(self, name: str) -> bool:
        return bool(
            self._get(name, "True or False", lambda v: isinstance(v, bool | np.bool_))
        )

    def _scale(self, name: str) -> float:
        return float(self._get(name, _POSITIVE, _is_positive))

    def _count(self, name: str, least: int) -> int:
        return int(self._get(name, f"an integer of at least {least}", _at_least(least)))

    def _seed(self) -> int:
        state = self._get(
            "random_state",
            "None, a non-negative integer, or a NumPy RandomState or Generator",
            lambda v: (
                isinstance(v, np.random.RandomState | np.random.Generator | None)
                or _at_least(0)(v)
            ),
        )
        if isinstance(state, np.random.RandomState):
            return int(state.randint(_SEED_LIMIT, dtype=np.int64))
        if state is None and _is_word(self._values["inference"], "approx"):
            return 0  # its predictions average over draws of the sds, and must repeat
        # Unlike scikit-learn's, this None leaves NumPy's global state alone.
        return int(np.random.default_rng(state).integers(_SEED_LIMIT))

    def _class_weight(self) -> Any:
        return self._get(
            "class_weight",
            "None, 'balanced', or a mapping from classes to non-negative numbers",
            lambda v: (
                v is None
                or _is_word(v, "balanced")
                or _is_mapping(v, np.isscalar, lambda w: _is_positive(w) or w == 0)
            ),
        )

    def _groups(self) -> dict[str, Any]:
        terms = self._terms()
        predictors = self._get(
            "predictors", f"None or {_COLUMNS}", lambda v: v is None or _is_columns(v)
        )
        slopes = self._get(
            "varying_slopes",
            f"None, {_COLUMNS}, or a mapping from terms to such lists",
            lambda v: (
                v is None or _is_columns(v) or _is_mapping(v, _is_term, _is_columns)
            ),
        )
        if isinstance(slopes, Mapping):
            slopes = {term: _as_tuple(columns) for term, columns in slopes.items()}
        else:
            slopes = () if slopes is None else _as_tuple(slopes)
        return {
            "terms": terms,
            "predictors": None if predictors is None else _as_tuple(predictors),
            "varying_slopes": slopes,
            "group_prior": self.choice("group_prior", DEGREES_OF_FREEDOM),
            "group_prior_scale": self._scale("group_prior_scale"),
        }

    def _terms(self) -> tuple[tuple[Column, ...], ...]:
        value = self._values["group_col"]
        if value is None:
            raise ValueError(
                "group_col is not set. Give the name or position of the column of X "
                "that holds the groups, a list of several, or [] for no groups."
            )
        if isinstance(value, tuple):
            raise ValueError(
                f"group_col={value!r} is ambiguous. Write {list(value)!r} for crossed "
                f"terms, or {[value]!r} for one term that combines the columns."
            )
        if getattr(value, "ndim", 0) == 1 and len(set(value)) < len(value):
            raise ValueError(
                "group_col seems to hold the group of each row. Put these values in a "
                "column of X, and give group_col that column's name or position."
            )
        self._get(
            "group_col",
            "a column name or position, or a list of columns and tuples of columns",
            lambda v: _is_column(v) or _is_list(v, _is_term),
        )
        return tuple(map(_as_tuple, _as_tuple(value)))


def _is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _at_least(least: int) -> Callable[[Any], bool]:
    return lambda value: _is_integer(value) and value >= least


def _is_positive(value: Any) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and 0 < float(value) < inf


def _is_column(value: Any) -> bool:
    return isinstance(value, str) or _is_integer(value)


def _is_term(value: Any) -> bool:
    if isinstance(value, tuple):
        return bool(value) and all(map(_is_column, value))
    return _is_column(value)


def _is_list(value: Any, is_item: Callable[[Any], bool]) -> bool:
    ordered = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1
    return ordered and all(map(is_item, value))


def _is_columns(value: Any) -> bool:
    return _is_column(value) or _is_list(value, _is_column)


def _is_mapping(
    value: Any, is_key: Callable[[Any], bool], is_value: Callable[[Any], bool]
) -> bool:
    return isinstance(value, Mapping) and all(
        is_key(key) and is_value(item) for key, item in value.items()
    )


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return (value,) if _is_column(value) else tuple(value)
