"""Predictions with their uncertainty."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bayeskit._inspection.intervals import tail_probabilities
from bayeskit._inspection.new_rows import NewRows, choose_draws, row_index
from bayeskit._inspection.parameters import class_labels
from bayeskit._inspection.unwrap import Unwrapped, unwrap
from bayeskit._limits import check_size
from bayeskit._posterior.batches import Batches, Parts
from bayeskit._posterior.gather import gather
from bayeskit._posterior.joint import joint_draws
from bayeskit._posterior.likelihood import observe, probabilities
from bayeskit._posterior.source import central_interval
from bayeskit._problem import Floats

_KINDS = ("mean", "linear", "observation")


def predict_interval(
    model: Any, X: Any, kind: str = "mean", terms: Any = None, *, prob: float = 0.95
) -> pd.DataFrame:
    """Predict each row, with a central interval.

    The interval of a row in an unseen level includes how much levels differ. No row's
    result depends on the other rows, and memory does not grow with rows times draws.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a bayeskit estimator.
    X : array, sparse matrix or data frame
        Rows as ``model`` takes them.
    kind : {"mean", "linear", "observation"}, default="mean"
        What the interval is for. ``"mean"``: a classifier's probability, or a
        regressor's expected target. ``"linear"``: the linear predictor, which is the
        logit, or the target before a transform such as a logarithm is undone.
        ``"observation"``: a new target, noise included; in a classifier, the 0 or 1
        that tells whether the class occurs.
    terms : list of str, optional
        The terms whose fitted effects count; in the others every level is treated as
        unseen. By default all count, and ``[]`` predicts for wholly new groups.
    prob : float, default=0.95
        Mass of the central interval from ``lower`` to ``upper``.

    Returns
    -------
    DataFrame
        A row per row of X, under its index, with ``mean``, ``lower`` and ``upper``. Of
        two classes they describe ``classes_[1]``. With three or more, each has a column
        per class, so that ``table["mean"]`` is shaped like ``predict_proba``.

    See Also
    --------
    predict_draws : Draws, for anything that combines rows.

    Examples
    --------
    >>> import bayeskit as bk
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = bk.BayesianLinearRegression(random_state=0).fit(X, y)
    >>> table = bk.predict_interval(model, X, kind="observation", prob=0.9)
    >>> inside = (table["lower"] < y) & (y < table["upper"])
    >>> round(float(inside.mean()), 1)
    0.9
    """
    _check_kind(kind)
    tail_probabilities(prob)
    fit = unwrap(model)
    new = NewRows(fit, X, terms)
    fit.warn_if_uncalibrated()
    if fit.encoding.family == "gaussian" or kind == "linear":
        mean, bounds = _target_interval(fit, new, kind, prob)
    else:
        mean, bounds = _class_interval(new, kind, prob)
    columns = pd.Index(["mean", "lower", "upper"])
    if classes := class_labels(fit):
        columns = pd.MultiIndex.from_product([columns, classes], names=[None, "class"])
    values = np.hstack([mean, bounds[..., 0], bounds[..., 1]])
    return pd.DataFrame(values, row_index(X), columns, copy=False)


def predict_draws(
    model: Any,
    X: Any,
    kind: str = "mean",
    terms: Any = None,
    n_draws: int | None = None,
    *,
    random_state: int | np.random.RandomState | np.random.Generator | None = 0,
) -> Floats:
    """Draw predictions from the posterior, jointly for all rows.

    Sums, differences and rankings of rows can be computed draw by draw. Rows with the
    same unseen level share its effect, even between calls with the same
    ``random_state``; different unseen levels are independent.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a bayeskit estimator.
    X : array, sparse matrix or data frame
        Rows as ``model`` takes them.
    kind : {"mean", "linear", "observation"}, default="mean"
        What to draw, as in `predict_interval`. A classifier's observations are 1
        where the class occurs and otherwise 0.
    terms : list of str, optional
        The terms whose fitted effects count; in the others every level is treated as
        unseen. By default all count.
    n_draws : int, optional
        How many draws to take, evenly from all chains. By default all.
    random_state : int, RandomState, Generator or None, default=0
        Seeds unseen levels and the noise of observations. If you draw observations for
        a table in several parts, give each part its own seed, or pass None.

    Returns
    -------
    ndarray of shape (n_draws, n_rows) or (n_draws, n_rows, n_classes)
        Chain after chain, in the order of ``posterior_``. Of two classes the draws
        describe ``classes_[1]``; three or more have the last axis.

    Examples
    --------
    >>> import bayeskit as bk
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = bk.BayesianLinearRegression(random_state=0).fit(X, y)
    >>> draws = bk.predict_draws(model, X[:2])
    >>> float((draws[:, 0] > draws[:, 1]).mean())
    1.0
    """
    _check_kind(kind)
    fit = unwrap(model)
    new = NewRows(fit, X, terms)
    posterior = new.posterior
    draws = choose_draws(posterior.n_draws, n_draws)
    shape = (new.batches.n_rows, posterior.n_outputs, n_draws or posterior.n_draws)
    check_size(shape, "Lower n_draws, pass fewer rows, or use predict_interval.")
    rng = np.random.default_rng(random_state)
    seeds, sigma = new.seeds(rng), posterior.source.spread.sigma

    def parts() -> Parts:
        for batch, values, _ in joint_draws(
            posterior.source, new.batches, seeds, draws
        ):
            if kind == "observation":
                values = observe(values, None if sigma is None else sigma[draws], rng)
            elif kind == "mean" and sigma is None:
                values = probabilities(values)
            yield batch, values if sigma is None else raw_target(fit, values, kind)

    result = np.moveaxis(gather(parts(), shape), 2, 0)
    return result if class_labels(fit) else result[..., 0]


def _check_kind(kind: str) -> None:
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {list(_KINDS)}; got {kind!r}.")


def raw_target(fit: Unwrapped, standard: Floats, kind: str) -> Floats:
    """Map a regressor's values from standard units to those of the raw target."""
    fitted = fit.estimator.posterior_.units.raw_target(standard)
    if not fit.target_steps:
        return fitted
    if fit.target.derived and kind != "linear":
        return fit.restore_y(fitted)
    return fit.y_shift + fit.y_scale * fitted


def _target_interval(
    fit: Unwrapped, new: NewRows, kind: str, prob: float
) -> tuple[Floats, Floats]:
    source, noisy = new.posterior.source, kind == "observation"

    def describe_raw_draws() -> Parts:
        for batch, standard in source.blurred_draws(new.batches, noisy):
            draws = raw_target(fit, standard, kind)
            mean = draws.mean(axis=2, keepdims=True)
            yield batch, np.concatenate([mean, central_interval(draws, prob)], axis=2)

    if fit.target.derived and kind != "linear":
        # This calls the user's transformer, which need not be safe in threads.
        described = gather(describe_raw_draws(), (new.batches.n_rows, 1, 3))
        return described[..., 0], described[..., 1:]
    n_outputs = new.posterior.n_outputs
    mean = new.by_row(source.linear_mean, n_outputs)
    bounds = new.by_row(
        partial(source.linear_bounds, prob=prob, noisy=noisy), n_outputs, 2
    )
    bounds = raw_target(fit, bounds, kind)
    return raw_target(fit, mean, kind), bounds[..., :: 1 if fit.y_scale > 0 else -1]


def _class_interval(new: NewRows, kind: str, prob: float) -> tuple[Floats, Floats]:
    source, n_outputs = new.posterior.source, new.posterior.n_outputs
    mean = np.exp(new.posterior.log_proba(new.rows, new.n_jobs)[:, -n_outputs:])
    if kind == "observation":
        limits = 1 - np.array(tail_probabilities(prob))
        return mean, (mean[..., None] > limits).astype(np.float64)
    if n_outputs == 1:
        return mean, expit(new.by_row(partial(source.linear_bounds, prob=prob), 1, 2))

    def bounds(batches: Batches) -> Parts:
        for batch, logits in source.blurred_draws(batches):
            yield batch, central_interval(probabilities(logits, np.float32), prob)

    return mean, new.by_row(bounds, n_outputs, 2)
