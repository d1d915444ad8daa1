"""Find the estimator inside a pipeline or search, and the raw units around it."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bayeskit._design.encoding import Encoding, TermEncoding, join_levels
from bayeskit._design.labels import factorize
from bayeskit._inspection.lineage import (
    Categorical,
    Column,
    follow_chain,
    input_names,
    is_from,
)
from bayeskit._problem import Floats


@dataclass(frozen=True)
class OneHotBlock:
    """The predictors that encode one categorical column."""

    name: str
    categories: tuple[Any, ...]
    positions: tuple[int | None, ...]  # per category, its predictor if it has one
    reference: int  # a category without a predictor, or else the commonest

    @property
    def full(self) -> bool:
        """Whether every category has a predictor."""
        return None not in self.positions


@dataclass(frozen=True)
class PredictorMap:
    """The estimator's predictors in raw units: ``raw = shift + scale * value``.

    The raw value of an indicator is 0 or 1, whatever scaled it afterwards.
    """

    names: tuple[str, ...]
    scale: Floats  # (predictor,)
    shift: Floats  # (predictor,)
    blocks: tuple[OneHotBlock, ...]

    def label(self, block: OneHotBlock, category: int) -> str:
        """Return the row name of a category's difference from the reference."""
        position = block.positions[category]
        if position is not None and not block.full:
            return self.names[position]
        own, reference = block.categories[category], block.categories[block.reference]
        return f"{block.name}_{own} vs {reference}"


@dataclass(frozen=True)
class Unwrapped:
    """A fitted estimator, with the steps that its X and y pass through first."""

    estimator: Any
    steps: tuple[Any, ...]
    target_steps: tuple[Any, ...]

    @property
    def encoding(self) -> Encoding:
        return self.estimator._encoding

    def transform(self, X: Any) -> Any:
        """X as the estimator takes it."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def transform_y(self, y: Any) -> Any:
        """Return the target as the estimator was fitted to it."""
        for step in self.target_steps:
            y = np.ravel(step.transform(np.asarray(y, float).reshape(-1, 1)))
        return y

    def restore_y(self, values: Floats) -> Floats:
        """Values of the fitted target, of any shape, as values of the raw one."""
        for step in reversed(self.target_steps):
            flat = step.inverse_transform(values.reshape(-1, 1))
            values = np.asarray(flat).reshape(values.shape)
        return values

    @cached_property
    def target(self) -> Column:
        """The fitted target; ``derived`` if a step such as a logarithm made it."""
        return follow_chain(self.target_steps, [Column("y")], ["y"])[0]

    @property
    def y_scale(self) -> float:
        return float(self.target.scale)

    @property
    def y_shift(self) -> float:
        return float(self.target.shift)

    @cached_property
    def _columns(self) -> list[Column]:
        seen = input_names(self.estimator)
        raw = next(filter(None, map(input_names, self.steps)), seen)
        columns = follow_chain(self.steps, [Column(name) for name in raw], seen)
        if len(columns) != len(seen):
            return [Column(name, derived=True) for name in seen]
        return columns

    @cached_property
    def predictors(self) -> PredictorMap:
        encoding = self.encoding
        columns = [self._columns[i] for i in encoding.predictor_columns]
        # A column that arrives by two routes has no one coefficient in raw units.
        counts = Counter(column.name for column in columns)
        columns = [
            column if counts[column.name] == 1 else Column(f"{column.name} ({own})")
            for column, own in zip(columns, encoding.predictor_names, strict=True)
        ]
        scale = np.array([column.scale for column in columns], float)
        taken = {"intercept", "sigma", "prior_scale"} & set(self.estimator.posterior_)
        return PredictorMap(
            names=tuple(
                f"{c.name} (column)" if c.name in taken else c.name for c in columns
            ),
            scale=scale,
            shift=np.array([column.shift for column in columns], float),
            blocks=_blocks(columns, encoding.sd * np.abs(scale)),
        )

    @cached_property
    def terms(self) -> tuple[TermEncoding, ...]:
        """Each term, under the names and labels that it has in the raw data."""
        if not self.steps:
            return self.encoding.terms
        return tuple(
            _raw_term(term, [self._columns[i] for i in term.columns])
            for term in self.encoding.terms
        )

    @property
    def term_names(self) -> tuple[str, ...]:
        return tuple(term.name for term in self.terms)

    def warn_if_uncalibrated(self) -> None:
        """Warn whoever called a public function, if weights have bent its intervals."""
        if not self.encoding.calibrated:
            warnings.warn(
                "These intervals are not calibrated: class_weight or fractional "
                "sample_weight made the fit count rows more or less often than they "
                "were seen. To read uncertainty, fit without them.",
                UserWarning,
                stacklevel=3,
            )


def _raw_term(term: TermEncoding, columns: list[Column]) -> TermEncoding:
    if any(c.derived and c.numbered is None for c in columns):
        return term
    name = ":".join((c.numbered or c).name for c in columns)
    if all(c == Column(c.name) for c in columns):
        return replace(term, name=name)
    raw = [
        pd.Series(map(c.raw_label, term.levels.get_level_values(i)), dtype=object)
        for i, c in enumerate(columns)
    ]
    codes, labels = zip(*(factorize(values, name, True) for values in raw), strict=True)
    return replace(term, name=name, levels=join_levels(labels, codes))


def _blocks(columns: list[Column], sd: Floats) -> tuple[OneHotBlock, ...]:
    found: dict[Categorical, dict[int, int]] = {}
    for position, column in enumerate(columns):
        if column.source is not None:
            found.setdefault(column.source, {})[column.category] = position
    blocks = []
    for source, members in found.items():
        positions = tuple(members.get(i) for i in range(len(source.categories)))
        if None in positions:
            reference = positions.index(None)
        else:
            # The commonest category has the indicator with the largest sd.
            reference = int(np.argmax(sd[np.array(positions)].round(9)))
        blocks.append(OneHotBlock(source.name, source.categories, positions, reference))
    return tuple(blocks)


def unwrap(model: Any) -> Unwrapped:
    """Look through searches, pipelines and target transformers, in any nesting."""
    steps: list[Any] = []
    target_steps: list[Any] = []
    while not hasattr(type(model), "_rows"):
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            steps += [s for _, s in model.steps[:-1] if hasattr(s, "transform")]
            model = model.steps[-1][1]
        elif is_from(model, "sklearn.compose", "TransformedTargetRegressor"):
            check_is_fitted(model)
            target_steps.append(model.transformer_)
            model = model.regressor_
        elif hasattr(model, "refit"):
            if not model.refit:
                raise ValueError(
                    "This search kept no model to read. Fit it with refit=True."
                )
            check_is_fitted(model)
            model = model.best_estimator_
        else:
            raise TypeError(
                "Expected a bayeskit estimator, or a pipeline or fitted search that "
                f"ends in one; got {type(model).__name__}."
            )
    check_is_fitted(model)
    return Unwrapped(model, tuple(steps), tuple(target_steps))
