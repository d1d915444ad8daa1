"""Expectation propagation: the approximate engine, and the pilot that whitens NUTS."""
