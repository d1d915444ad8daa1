"""Speed and memory of bayeskit beside its peers: ``python -m benchmarks --help``."""
