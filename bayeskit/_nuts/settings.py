"""What the user may choose about sampling."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Validated sampler options; None stands for "auto"."""

    n_draws: int
    n_chains: int
    n_warmup: int | None
    target_accept: float | None
    n_jobs: int | None
    verbose: bool | None
    seed: int  # from 0 to 2**31 - 1
