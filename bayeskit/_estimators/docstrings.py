"""The parts of the estimators' docstrings that they share."""

from inspect import cleandoc, signature
from textwrap import indent
from typing import TypeVar

from sklearn.base import ClassifierMixin

Estimator = TypeVar("Estimator", bound=type)

_PARAMETERS = {
    "group_col": """str, int or list, default=None
        The column of X that holds the groups, by name or position; `fit` requires it.
        A list gives crossed terms, and a tuple inside the list is the combination of
        its columns: ``["school", ("school", "class")]`` nests classes in schools, and
        names the second term ``school:class``. ``[]`` means no groups. Levels match by
        value, a missing value is one more level, and a level that `fit` did not see
        is averaged over the distribution of its term.""",
    "predictors": """list of str or int, default=None
        The columns that get coefficients; by default all that no term uses. Name them
        to search over `group_col` without any id becoming a slope, or to use a column
        both in a term and as a predictor.""",
    "varying_slopes": """list or dict, default=None
        Predictors whose slopes vary by group, correlated with the intercept: a list
        for every term, or ``{term: list}``. The prior, LKJ(2) on the correlations,
        holds at the predictor's mean; results are reported at its zero, as in lme4.""",
    "group_prior": """{"student_t", "normal", "cauchy"}, default="student_t"
        The half-distribution on each group sd. Student's t has 3 degrees of
        freedom.""",
    "group_prior_scale": """float, default=2.5
        The scale of `group_prior`. For a slope it is per unit of the predictor, as
        `autoscale` defines that.""",
    "prior": """{"normal", "student_t", "cauchy", "horseshoe"}, default="normal"
        The prior on each coefficient. Student's t has 3 degrees of freedom. The
        regularised horseshoe suits many predictors of which few matter.""",
    "prior_scale": """float, dict or "learn", default=2.5
        The scale of `prior`, or of the horseshoe's slab. ``{column: scale}`` overrides
        the default for some predictors. "learn" fits one scale, with a half-t(3, 1)
        prior, in place of a search over the penalty; the horseshoe refuses it.""",
    "expected_nonzero": """float or "auto", default="auto"
        A guess at the number of real effects, below the number of predictors, which
        sets the horseshoe's global scale. "auto" is a tenth of the predictors, from 1
        to 20 and at most half of them. Other priors ignore it.""",
    "autoscale": """bool, default=True
        Whether scales are per standard deviation of a predictor (per gap, if it has
        two values), so that rescaling it changes nothing; a constant column then gets
        the coefficient 0. In a regressor they are also multiples of sd(y), around
        mean(y), and the noise is half-t(3, sd(y)). If false, all scales are in the
        units of the data, around zero, and the noise is half-t(3, 2.5).""",
    "fit_intercept": """bool, default=True
        Whether the model has an intercept. If false, nothing is centred, and a
        regressor's coefficients and group sds are scaled by the root mean square of y
        instead of its sd.""",
    "intercept_prior_scale": """float, default=10.0
        The sd of the normal prior on the intercept at the mean of the predictors.""",
    "class_weight": """dict or "balanced", default=None
        Factors on the weights of each class, as ``{label: factor}``; "balanced" gives
        all classes the same total. Probabilities and intervals are then no longer
        calibrated.""",
    "inference": """{"nuts", "approx"}, default="nuts"
        "nuts" samples the exact posterior with Stan. "approx" is a deterministic
        approximation, for large data and wide searches.""",
    "n_draws": """int, default=1000
        Kept draws per chain.""",
    "n_chains": """int, default=4
        The number of chains. An approximate fit gives ``n_draws * n_chains`` draws, as
        one chain.""",
    "n_warmup": """int or "auto", default="auto"
        Warm-up iterations per chain. "auto" chooses them for the problem.""",
    "target_accept": """float or "auto", default="auto"
        The sampler's target acceptance rate; nearer to 1 is slower and safer. A fit
        that fails its diagnostics is rerun with safer settings before it warns.""",
    "n_jobs": """int, None or "auto", default="auto"
        Cores for the chains and for predicting many rows, as in joblib. "auto" takes
        those that this process may use, and no more than its share inside a worker.
        Never changes the draws.""",
    "random_state": """int, RandomState, Generator or None, default=None
        An integer makes the fit repeatable, whatever the order of the rows. With None,
        "nuts" takes fresh entropy and "approx" a fixed seed; NumPy's global state is
        never used.""",
    "verbose": """bool or "auto", default="auto"
        Whether "nuts" shows a progress bar. "auto" does if it runs for some seconds in
        a terminal or notebook, and not in a worker.""",
}

_CLASSIFIER_ATTRIBUTES = {
    "classes_": """ndarray of shape (n_classes,)
        The sorted labels that had positive weight.""",
    "coef_": """ndarray of shape (1, n_features) or (n_classes, n_features)
        Posterior means in the units of X, with zeros where a column is no predictor.
        With three or more classes they sum to zero over the classes.""",
    "intercept_": """ndarray of shape (1,) or (n_classes,)
        The posterior mean of the intercept.""",
}

_REGRESSOR_ATTRIBUTES = {
    "coef_": """ndarray of shape (n_features,)
        Posterior means in the units of X, with zeros where a column is no
        predictor.""",
    "intercept_": """float
        The posterior mean of the intercept.""",
}

_ATTRIBUTES = {
    "posterior_": """mapping of str to ndarray
        Read-only draws with leading axes (chain, draw): "intercept"; "coef", with a
        predictor axis; "sigma" in a regressor; "prior_scale" if it is learned; and for
        a term g and a varying slope x, "sd(g)", "effect(g)" with a level axis,
        "sd(x|g)", "effect(x|g)" and "cor(intercept,x|g)". Three or more classes add a
        last axis.""",
    "diagnostics_": """Diagnostics
        Has the attributes ``converged``, ``problems``, ``max_r_hat``,
        ``min_ess_bulk``, ``min_ess_tail``, ``n_divergent`` and ``n_max_treedepth``. A
        figure that the engine lacks is NaN.""",
    "predictor_names_": """ndarray of shape (n_predictors,)
        The labels of the predictor axis.""",
    "levels_": """dict of str to pandas.Index
        The labels of each term's level axis; empty without groups.""",
    "n_features_in_": """int
        The number of columns of X, group columns included.""",
    "feature_names_in_": """ndarray of shape (n_features_in_,)
        The names of the columns of X, if all of them were strings.""",
}


def document(cls: Estimator) -> Estimator:
    """Put the Parameters and Attributes sections before a docstring's See Also."""
    taken = signature(cls).parameters
    parameters = {name: text for name, text in _PARAMETERS.items() if name in taken}
    classifies = issubclass(cls, ClassifierMixin)
    own = _CLASSIFIER_ATTRIBUTES if classifies else _REGRESSOR_ATTRIBUTES
    sections = _section("Parameters", parameters)
    sections += _section("Attributes", own | _ATTRIBUTES)
    cls.__doc__ = cleandoc(cls.__doc__ or "").replace("See Also", sections + "See Also")
    return cls


def _section(title: str, entries: dict[str, str]) -> str:
    lines = [title, "-" * len(title)]
    for name, text in entries.items():
        kind, description = cleandoc(text).split("\n", 1)
        lines += [f"{name} : {kind}", indent(description, "    ")]
    return "\n".join(lines) + "\n\n"
