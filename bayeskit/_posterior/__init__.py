"""One interface to a posterior, whether an engine gave draws or moments."""

from bayeskit._posterior.posterior import Posterior, make_posterior

__all__ = ["Posterior", "make_posterior"]
