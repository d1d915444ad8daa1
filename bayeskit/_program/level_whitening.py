"""Maps standard normals to each level's effects, given scales and coefficients."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from bayeskit._approx.algebra import clip_eigenvalues, invert, multiply
from bayeskit._approx.layout import term_matrix, term_values
from bayeskit._problem import Floats
from bayeskit._program.likelihood import compressed
from bayeskit._program.pilot import Pilot, Swept
from bayeskit._program.reduction import count_pairs

_MAX_PARENTS = 1.5  # per level, on average, of a term that counts as nested


@dataclass(frozen=True)
class Levels:
    """Information on each term given coarser ones, with finer ones integrated out."""

    pilot: Pilot
    info: list[Floats]  # per term (level, entry, entry)
    links: dict[tuple[int, int], sparse.csr_array]  # between a child and a parent term

    @classmethod
    def of(cls, pilot: Pilot) -> "Levels":
        state, terms = pilot.state, pilot.where.problem.terms
        info = [state.gain * state.information.within(t) for t in pilot.layout.terms]
        links = {
            (child, parent): _cross_info(pilot, child, parent)
            for parent, child in combinations(range(len(terms)), 2)
            if terms[parent].n_levels > 1
            and count_pairs(terms[parent], terms[child])
            <= _MAX_PARENTS * terms[child].n_levels
        }
        for child, parent in sorted(links, reverse=True):
            covariance = _block_diagonal(invert(info[child] + state.priors[2 + child]))
            response = covariance @ links[child, parent]
            explained = _diagonal_blocks(
                links[child, parent].T @ response, info[parent].shape
            )
            info[parent] = clip_eigenvalues(info[parent] - explained, 0.0)
            for between in range(parent + 1, child):
                if {(child, between), (between, parent)} <= links.keys():
                    links[between, parent] -= links[child, between].T @ response
        return cls(pilot, info, links)

    def pull(self, latent: Floats) -> Floats:
        """Return the pull that gives the effects these means, for each column."""
        terms, pull = self.pilot.layout.terms, np.zeros(latent.shape)
        priors = self.pilot.state.priors[2:]
        for term, info, prior in zip(terms, self.info, priors, strict=True):
            term.items(pull)[...] = multiply(info + prior, term.items(latent))
        for (child, parent), link in self.links.items():
            pull[terms[child].span] += link @ latent[terms[parent].span]
        return pull[self.pilot.effect_entries]

    def nesting(self) -> sparse.csr_array:
        """Return the pull that parents' effects give their children's."""
        where = self.pilot.where
        positions = [own.ravel() for own in where.effect_positions]
        total = sparse.csr_array((where.n_effects,) * 2)
        for (child, parent), link in self.links.items():
            link = link.tocoo()
            at = positions[child][link.row], positions[parent][link.col]
            total -= sparse.csr_array((link.data, at), total.shape)
        return total


def level_data(pilot: Pilot, swept: Swept) -> dict[str, Any]:
    """Whiten the effects level by level."""
    where, levels = pilot.where, Levels.of(pilot)
    mean = pilot.sweep(pilot.state.normal.mean)[:, None]
    at_zero = mean - swept.response @ swept.mean[:, None]
    coupling = pilot.pull_to_classes(levels.pull(swept.response).T).T
    classes = where.n_columns * np.arange(where.problem.n_outputs)
    triangles = [
        info[:, *np.tril_indices(info.shape[1])].T.ravel() for info in levels.info
    ]
    children = {child for child, _ in levels.links}
    return {
        "n_info": sum(map(len, triangles)),
        "level_info": np.concatenate(triangles),
        "U": where.n_effects,
        "level_pull": levels.pull(at_zero)[:, 0],
        "n_coupled": coupling.shape[1],
        "coupled": 1 + np.add.outer(classes, swept.columns).ravel(),
        "coupling": coupling,
        "is_nested": [t in children for t in range(len(levels.info))],
        **compressed("nesting", levels.nesting()),
        "sweeps": pilot.sweeps,
        "swept_column": 1 + np.concatenate(where.swept_columns),
    }


def no_level_data(pilot: Pilot) -> dict[str, Any]:
    """Say that there are no effects, or that the coefficients' block has them."""
    terms = pilot.where.problem.terms
    return {
        **dict.fromkeys(["n_info", "U", "n_coupled", "sweeps"], 0),
        **dict.fromkeys(["level_info", "level_pull", "coupled", "coupling"], ()),
        **compressed("nesting", sparse.csr_array((0, 0))),
        "is_nested": [0] * len(terms),
        "swept_column": [1] * sum(len(term.sd_scale) for term in terms),
    }


def _cross_info(pilot: Pilot, child: int, parent: int) -> sparse.csr_array:
    differences = sparse.eye_array(pilot.where.n_differences)
    problem = pilot.where.problem
    left, right = (
        sparse.kron(term_matrix(t, term_values(problem, t)), differences, format="csr")
        for t in (problem.terms[child], problem.terms[parent])
    )
    rows = _block_diagonal(pilot.state.gain * pilot.state.information.rows)
    return sparse.csr_array(left.T @ rows @ right)


def _block_diagonal(blocks: Floats) -> sparse.csr_array:
    starts = np.arange(len(blocks) + 1)
    return sparse.bsr_array((blocks, starts[:-1], starts)).tocsr()


def _diagonal_blocks(matrix: sparse.sparray, shape: tuple[int, ...]) -> Floats:
    entries = np.arange(matrix.shape[0]).reshape(shape[:2])
    rows, columns = np.broadcast_arrays(entries[:, :, None], entries[:, None])
    return matrix.tocsr()[rows.ravel(), columns.ravel()].reshape(shape)
