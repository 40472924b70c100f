"""The Newton step of a Gaussian process's hyperparameters, with the average information matrix as the Hessian."""

import math

import torch
from torch import Tensor


def solve_newton_step(columns: Tensor, targets: Tensor, gradient: Tensor, diagonal: Tensor) -> Tensor:
    """Return the (h,) step that minimizes the quadratic model of a loss whose signal variance is profiled out.

    Args:
        columns: (n, h) dK/dtheta K^-1 y for each hyperparameter, multiplied by the inverse Cholesky factor of K.
        targets: (n, 1) y, multiplied by the same inverse.
        gradient: (h,) of the loss.
        diagonal: (h,) the prior's precision plus any damping.
    """
    norm = max(float(targets.square().sum().sqrt()), 1e-9)
    root, direction = columns * (math.sqrt(len(targets) / 2) / norm), targets / norm
    root -= direction @ (direction.T @ root)  # the profiled signal variance absorbs this direction
    # The Hessian is diagonal + root' root. Woodbury's identity solves it in n x n, however large h is.
    scaled = root / diagonal
    capacitance = scaled @ root.T
    capacitance.diagonal().add_(1)
    solved = torch.cholesky_solve((scaled @ gradient)[:, None], torch.linalg.cholesky(capacitance))[:, 0]
    return solved @ scaled - gradient / diagonal
