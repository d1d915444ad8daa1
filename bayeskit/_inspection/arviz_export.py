"""A fit in ArviZ's container. No other module knows ArviZ."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bayeskit._inspection import parameters
from bayeskit._inspection.new_rows import row_index
from bayeskit._inspection.observed import Observed
from bayeskit._inspection.units import Units
from bayeskit._inspection.unwrap import Unwrapped, unwrap
from bayeskit._limits import check_size
from bayeskit._posterior.likelihood import Misfit, observe
from bayeskit._problem import Floats


def to_arviz(
    model: Any,
    X: Any = None,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """Hand a fit to ArviZ, with labels and in the units of the raw data.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a bayeskit estimator.
    X, y, sample_weight : optional
        What was passed to ``fit``, in any row order. ArviZ has no weights, so a row of
        whole weight 3 appears three times. Any other weight, and a class weight,
        multiplies the row's log-likelihood.

    Returns
    -------
    arviz.InferenceData or xarray.DataTree
        The first under ArviZ 0.23, the second under ArviZ 1. Its groups are:

        - ``posterior``: the variables of ``posterior_``, with the dimensions
          ``predictor``, ``<term>_level`` and ``class``. As in `summary`, scalers
          are undone and a full one-hot block is set against its reference. A slash in
          a name becomes an underscore.
        - ``sample_stats``: the sampler's statistics, unless the fit is approximate.
        - With data, ``log_likelihood``, ``posterior_predictive`` and ``observed_data``,
          each holding ``y`` along the dimension ``observation``. A classifier's ``y``
          is the position of the label in ``classes_``.

    Examples
    --------
    >>> import bayeskit as bk
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = bk.BayesianLinearRegression(random_state=0).fit(X, y)
    >>> bk.to_arviz(model)["posterior"]["coef"].sel(predictor="bmi").shape
    (4, 1000)
    """
    if (X is None) != (y is None) or (X is None and sample_weight is not None):
        raise ValueError(
            "to_arviz takes the training X and y together, or no data. For draws at "
            "new rows, use predict_draws."
        )
    fit = unwrap(model)
    contents = _Contents(fit)
    if X is not None:
        contents.add_data(Observed(fit, X, y, sample_weight), row_index(X))
    contents.add_parameters()

    # Slow to import, and 0.23 writes to the user's cache folder.
    import arviz

    labels: dict[str, Any] = {"coords": contents.coords, "dims": contents.dims}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**contents.groups, **labels)
    return arviz.from_dict(contents.groups, **labels)


class _Contents:
    """Arrays by group and name, with the labels of their axes."""

    def __init__(self, fit: Unwrapped) -> None:
        self._fit, self._posterior = fit, fit.estimator.posterior_
        self.groups: dict[str, Any] = {"posterior": {}}
        self.dims: dict[str, list[str]] = {}
        self.coords: dict[str, Any] = {}
        if stats := self._posterior.sample_stats:
            self.groups["sample_stats"] = {k: v.copy() for k, v in stats.items()}

    def add_parameters(self) -> None:
        fit, units = self._fit, Units.of(self._fit)
        coef = parameters.coef_draws(fit)
        for name, draws in parameters.intercept(fit, units, coef):
            self._add(name, draws)
        if slopes := list(parameters.slopes(fit, units, coef)):
            names, columns = zip(*slopes, strict=True)
            self._add("coef", np.stack(columns, axis=1), {"predictor": list(names)})
        for name, draws in parameters.spreads(fit, units):
            self._add(name, draws)
        for i, term in enumerate(fit.terms):
            check_size(
                (len(term.levels), len(term.sd_scale) * coef.shape[2], len(coef)),
                "Fit with a smaller n_draws, or use group_effects.",
                "levels",
            )
            name, effects = term.name, parameters.effect_names(fit, i)
            draws = self._posterior.effect_draws(i, mix=units.effect_map(term.slopes))
            axis = {f"{name}_level": _flat_labels(term.levels)}
            for k, effect in enumerate(effects):
                label = f"{effect}|{name}" if k else name
                self._add(f"effect({label})", draws[:, :, k], axis)

    def add_data(self, data: Observed, index: pd.Index | None) -> None:
        posterior, whole = self._posterior, data.count % 1 == 0
        repeats = np.where(whole, data.count, 1)
        check_size(
            (int(repeats.sum()), 2, posterior.n_draws),
            "Leave out the data; bayeskit.loo works in blocks of rows.",
        )
        rows = np.repeat(np.arange(len(repeats)), repeats.astype(np.intp))
        sigma, rng = posterior.source.spread.sigma, np.random.default_rng(0)
        log_lik = np.empty((len(rows), posterior.n_draws))
        predicted = np.empty_like(log_lik, np.intp if sigma is None else np.float64)
        for batch, linear in data.linear_draws(rows):
            place = batch.positions
            misfit = Misfit.of(posterior, linear.copy(), data.y[rows[place]])
            log_lik[place] = misfit.log_likelihood(misfit.score)
            drawn = observe(linear, sigma, rng)
            predicted[place] = (
                drawn.argmax(axis=1) if drawn.shape[1] > 1 else drawn[:, 0]
            )
        log_lik += data.log_jacobian[rows, None]
        log_lik *= (data.weight[rows] / repeats[rows])[:, None]
        observed = data.y[rows]
        if sigma is not None:
            predicted = self._fit.restore_y(posterior.units.raw_target(predicted))
            observed = self._fit.restore_y(observed)

        self.groups["log_likelihood"] = {"y": self._by_chain(log_lik.T)}
        self.groups["posterior_predictive"] = {"y": self._by_chain(predicted.T)}
        self.groups["observed_data"] = {"y": observed}
        self.dims["y"] = ["observation"]
        labels = pd.Index(rows) if index is None else index[rows]
        # ArviZ selects by label, which needs each label once.
        self.coords["observation"] = (
            _flat_labels(labels) if labels.is_unique else np.arange(len(rows))
        )

    def _add(
        self, name: str, draws: Floats, axes: dict[str, Any] | None = None
    ) -> None:
        """Add (draw, ..., output) draws of a parameter."""
        # A DataTree reads a slash as a path.
        axes = {key.replace("/", "_"): labels for key, labels in (axes or {}).items()}
        name = name.replace("/", "_")
        if draws.shape[-1] > 1:
            axes["class"] = parameters.class_labels(self._fit)
        else:
            draws = draws[..., 0]
        self.groups["posterior"][name] = self._by_chain(draws)
        self.dims[name] = list(axes)
        self.coords |= axes

    def _by_chain(self, draws: NDArray[Any]) -> NDArray[Any]:
        return draws.reshape(self._posterior.n_chains, -1, *draws.shape[1:])


def _flat_labels(labels: pd.Index) -> NDArray[Any]:
    """Return labels of one type, which can be saved: text if they are of several."""
    if isinstance(labels.dtype, np.dtype) and labels.dtype != object:
        return labels.to_numpy()
    parts = (label if isinstance(label, tuple) else (label,) for label in labels)
    texts = [
        ":".join("missing" if pd.isna(p) else str(p) for p in part) for part in parts
    ]
    return np.array(texts if len(set(texts)) == len(texts) else list(map(repr, labels)))
