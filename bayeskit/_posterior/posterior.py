"""The posterior of a fitted estimator: named draws and predictions."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from bayeskit._design.encoding import Encoding, Rows
from bayeskit._limits import check_draws_size
from bayeskit._posterior.batches import Batches, Parts
from bayeskit._posterior.gather import gather, gather_in_threads
from bayeskit._posterior.normal import NormalSource
from bayeskit._posterior.sampled import SampledSource
from bayeskit._posterior.source import Source, Summary
from bayeskit._posterior.units import Units
from bayeskit._posterior.unseen import unseen_variance
from bayeskit._problem import Floats, Indices
from bayeskit._results import Draws, Moments


class Posterior(Mapping[str, Floats]):
    """Posterior draws by name, as read-only arrays in the units of the data.

    The leading axes are (chain, draw). ``"coef"`` then has an axis of predictors and
    ``"effect(...)"`` one of levels. With three or more classes, all but
    ``"prior_scale"`` end in an axis of classes. Each access builds its array anew.
    """

    def __init__(self, source: Source, units: Units) -> None:
        self.source, self.units = source, units

    # Mapping's own equality would build and compare every array.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __getitem__(self, name: str) -> Floats:
        draws = self._makers()[name]()
        if draws.ndim > 1 and self.units.family != "categorical":
            draws = draws[..., 0]
        return _read_only(draws.reshape(self.n_chains, self._length, *draws.shape[1:]))

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers())

    def __len__(self) -> int:
        return len(self._makers())

    def __contains__(self, name: object) -> bool:
        return name in self._makers()

    def __repr__(self) -> str:
        return f"<Posterior: {self.n_chains} x {self._length} draws of {list(self)}>"

    @property
    def n_chains(self) -> int:
        """The number of chains; one for an approximate fit."""
        return self.source.n_chains

    @property
    def n_draws(self) -> int:
        """The number of draws in all chains together."""
        return self.source.n_draws

    @property
    def n_outputs(self) -> int:
        """The number of classes if there are three or more, otherwise one."""
        return self.source.fixed_mean.shape[1]

    @property
    def sample_stats(self) -> dict[str, Floats]:
        """The sampler's (chain, draw) statistics; none for an approximate fit."""
        return {name: _read_only(v) for name, v in self.source.sample_stats.items()}

    @property
    def mean_intercept(self) -> Floats:
        """The posterior mean of the intercept, shaped (output,)."""
        return _read_only(self.units.raw_intercept(self.source.fixed_mean))

    @property
    def mean_coef(self) -> Floats:
        """The posterior means of the coefficients, shaped (predictor, output)."""
        return _read_only(self.units.raw_coef(self.source.fixed_mean))

    def effect_draws(
        self,
        term: str | int,
        levels: ArrayLike | None = None,
        mix: Floats | None = None,
    ) -> Floats:
        """Return (draw, level, effect, output) draws of a term's levels, by position.

        If ``mix`` is given, they are draws of ``mix @ effects``.
        """
        index = self._position(term)
        chosen = np.arange(len(self.source.effect_means[index]))
        if levels is not None:
            chosen = chosen[np.asarray(levels, dtype=np.intp)]
        standard = self._standard_effects(index, chosen)
        return np.einsum("fe,leod->dlfo", self._effect_map(index, mix), standard)

    def effect_summary(
        self, term: str | int, prob: float = 0.95, mix: Floats | None = None
    ) -> Summary:
        """Return the mean, sd, lower and upper bound of a term's effects.

        Each is shaped (level, effect, output). If ``mix`` is given, they describe
        ``mix @ effects``. An approximate fit makes no draws for this.
        """
        index = self._position(term)
        return self.source.effect_summary(index, self._effect_map(index, mix), prob)

    def covariance(self, term: str | int) -> Floats:
        """Return (draw, output, effect, effect) draws of a term's covariance."""
        index = self._position(term)
        to_raw = self.units.effect_map(index)
        return to_raw @ self.source.spread.covariance[index] @ to_raw.T

    def by_row(
        self,
        work: Callable[[Batches], Parts],
        batches: Batches,
        shape: tuple[int, ...],
        n_jobs: int | None,
    ) -> Floats:
        """Return what ``work`` yields for each row, using threads for many rows."""
        return gather_in_threads(work, batches, shape, self.source.task_rows, n_jobs)

    def log_proba(self, rows: Rows, n_jobs: int | None = 1) -> Floats:
        """Return (row, class) logs of the mean probabilities of a classifier."""
        batches, n_classes = Batches(rows, self.units), max(self.n_outputs, 2)
        return self.by_row(self.source.log_proba, batches, (n_classes,), n_jobs)

    def linear_mean(self, rows: Rows) -> Floats:
        """Return (row, output) means of the linear predictor."""
        parts = self.source.linear_mean(Batches(rows, self.units))
        return self.units.raw_target(gather(parts, (rows.X.shape[0], self.n_outputs)))

    def mean_and_sd(self, rows: Rows, n_jobs: int | None = 1) -> tuple[Floats, Floats]:
        """Return the (row,) mean and sd of a regressor's next observation."""
        spread = self.source.spread
        typical = [draws.mean(axis=0, keepdims=True) for draws in spread.covariance]

        def of_mean(batches: Batches) -> Parts:
            for batch, fitted in self.source.linear_variance(batches):
                yield batch, fitted + unseen_variance(batch, typical)[:, 0, 0]

        variance = self.by_row(of_mean, Batches(rows, self.units), (), n_jobs)
        variance += self.source.noise_variance.mean()
        return self.linear_mean(rows)[:, 0], self.units.y_unit * np.sqrt(variance)

    @property
    def _length(self) -> int:
        return self.n_draws // self.n_chains

    def _position(self, term: str | int) -> int:
        return self.units.term_names.index(term) if isinstance(term, str) else term

    def _effect_map(self, term: int, mix: Floats | None) -> Floats:
        to_raw = self.units.effect_map(term)
        return to_raw if mix is None else mix @ to_raw

    def _makers(self) -> dict[str, Callable[[], Floats]]:
        """Map each name to a function that makes its (draw, ...) array."""
        units, spread = self.units, self.source.spread
        makers: dict[str, Callable[[], Floats]] = {
            "intercept": partial(self._fixed, units.raw_intercept),
            "coef": partial(self._fixed, units.raw_coef),
        }
        for term, name in enumerate(units.term_names):
            slopes = [units.predictor_names[slope] for slope in units.slopes[term]]
            for k, label in enumerate([name, *(f"{s}|{name}" for s in slopes)]):
                makers[f"sd({label})"] = partial(self._sd, term, k)
                makers[f"effect({label})"] = partial(self._effect, term, k)
            for (j, a), (k, b) in combinations(enumerate(["intercept", *slopes]), 2):
                makers[f"cor({a},{b}|{name})"] = partial(self._cor, term, j, k)
        if spread.sigma is not None:
            makers["sigma"] = partial(np.multiply, spread.sigma, units.y_unit)
        if spread.learned_scale is not None:
            makers["prior_scale"] = spread.learned_scale.copy
        return makers

    def _fixed(self, to_raw: Callable[[Floats], Floats]) -> Floats:
        return np.moveaxis(to_raw(self.source.fixed_draws()), -1, 0)

    def _effect(self, term: int, effect: int) -> Floats:
        levels = np.arange(len(self.source.effect_means[term]))
        standard = self._standard_effects(term, levels)
        return np.einsum("e,leod->dlo", self.units.effect_map(term)[effect], standard)

    def _standard_effects(self, term: int, levels: Indices) -> Floats:
        size = len(levels) * self.source.effect_means[term][0].size
        check_draws_size(self.n_draws, size)
        return self.source.effect_lookup(term)(levels)

    def _sd(self, term: int, effect: int) -> Floats:
        return np.sqrt(self.covariance(term)[..., effect, effect])

    def _cor(self, term: int, j: int, k: int) -> Floats:
        covariance = self.covariance(term)[..., j, k]
        return np.clip(covariance / (self._sd(term, j) * self._sd(term, k)), -1, 1)


def make_posterior(result: Draws | Moments, encoding: Encoding) -> Posterior:
    """Wrap what an engine returned."""
    source = (
        SampledSource(result) if isinstance(result, Draws) else NormalSource(result)
    )
    return Posterior(source, Units.of(encoding))


def _read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view
