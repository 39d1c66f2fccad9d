"""Transitive closure and reduction of a weighted adjacency matrix: a NumPy array or a torch tensor."""

from typing import Any, TypeVar

Matrix = TypeVar("Matrix", bound=Any)


def compute_transitive_closure(weights: Matrix) -> Matrix:
    """Return the max-min closure: for each pair, the largest minimum weight over its paths.

    Thresholding the result at any value gives a transitive relation.
    """
    for via in range(len(weights)):
        # `clip` is the elementwise minimum and maximum that NumPy and torch have in common.
        weights = weights.clip(min=weights[:, via, None].clip(max=weights[via]))
    return weights


def compute_transitive_reduction(closure: Matrix) -> Matrix:
    """Return the edges of an acyclic, transitive boolean matrix that no longer path implies."""
    edges: Any = 1.0 * closure  # casts to float in both NumPy and torch, so the product uses BLAS
    return closure & (edges @ edges == 0)
