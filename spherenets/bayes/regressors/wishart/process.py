"""The deep inverse Wishart process in PyTorch: one draw from its variational posterior, and the bound on the evidence.

Each Gram matrix has the prior IW(delta K, delta + P + 1), whose mean is K. At the P inducing rows its posterior is
IW(delta K + V V^T, delta + gamma + P + 1). Every other row follows the prior, given the inducing ones.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

Parameters = dict[str, Tensor]
NUGGET = 1e-6  # each kernel's diagonal grows by this share, so that inducing rows may meet
PRIOR_DEVIATIONS = {"log_scale": 1.5, "shift": 1.0, "log_bias": 2.0, "log_signal": 3.0}  # of centred normal priors


class Gram(NamedTuple):
    """The blocks of a symmetric matrix that the bound needs."""

    inducing: Tensor
    cross: Tensor  # inducing rows against data rows
    diagonal: Tensor  # of the data rows


class Noise:
    """A stream of its own. With `shared`, all data rows get the same draws, so that none depends on the others."""

    def __init__(self, seed: int, shared: bool = False) -> None:
        self.generator, self.shared = torch.Generator().manual_seed(seed), shared

    def normal(self, *shape: int) -> Tensor:
        # Single precision is several times faster to draw.
        return torch.randn(shape, generator=self.generator, dtype=torch.float32).double()

    def chi_square(self, degrees: Tensor) -> Tensor:
        """Differentiable in the degrees. torch.distributions would draw from the global stream."""
        return 2 * torch._standard_gamma(degrees / 2, self.generator)  # noqa: SLF001


def relu_kernel(gram: Gram, bias: Tensor) -> Gram:
    """2 E relu(z) relu(z') = R (sin t + (pi - t) cos t) / pi, for z with covariance gram + bias."""

    def block(covariance: Tensor, size: Tensor) -> Tensor:
        # The slope in t is zero. Holding t fixed leaves the gradient exact, and finite where t = 0.
        with torch.no_grad():
            cosine = (covariance / size).clamp_(-1, 1)
            sine, arc = (1 - cosine**2).sqrt_().div_(math.pi), (-cosine).acos_().div_(math.pi)
        return torch.addcmul(sine * size, arc, covariance)

    inducing, diagonal = gram.inducing + bias, gram.diagonal + bias
    roots = inducing.diagonal().sqrt()
    return Gram(
        block(inducing, roots.outer(roots)) + NUGGET * inducing.diagonal().diag(),
        block(gram.cross + bias, roots.outer(diagonal.sqrt())),
        (1 + NUGGET) * diagonal,
    )


def draw_root(prior_root: Tensor, delta: Tensor, gamma: Tensor, v: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
    """R with R R^T drawn from the posterior, by Bartlett's decomposition, and the posterior's KL from the prior.

    K = prior_root prior_root^T and V = sqrt(gamma) v, so that v v^T = K keeps the prior's mean.
    """
    size = len(prior_root)
    root = torch.linalg.cholesky(delta * prior_root @ prior_root.T + gamma * v @ v.T)
    before = delta + size + 1 - torch.arange(size, dtype=torch.float64)  # the degrees of Bartlett's diagonal
    after = before + gamma
    bartlett = noise.normal(size, size).tril(-1) + noise.chi_square(after).sqrt().diag()
    ratio = _solve(root, delta.sqrt() * prior_root)
    divergence = (
        after[0] / 2 * (ratio.square().sum() - size)
        - before[0] * ratio.diagonal().log().sum()
        + (torch.lgamma(before / 2) - torch.lgamma(after / 2) + gamma / 2 * torch.digamma(after / 2)).sum()
    )
    return _solve(bartlett, root.T).T, divergence


def hidden_layer(kernel: Gram, delta: Tensor, gamma: Tensor, v: Tensor, noise: Noise) -> tuple[Gram, Tensor]:
    """The next Gram matrix, and the KL. A data row's Schur complement g is inverse gamma, and its regression on the
    inducing rows is normal about the kernel's, with covariance g (delta K)^-1.
    """
    factor, white, rest = _regression(kernel)
    root, divergence = draw_root(factor, delta, gamma, v, noise)
    count = 1 if noise.shared else len(rest)
    spread = rest / noise.chi_square((delta + len(root) + 2).expand(count))  # g / delta
    features = _solve(factor, root).T @ torch.addcmul(white, spread.sqrt(), noise.normal(len(root), count))
    return Gram(root @ root.T, root @ features, delta * spread + features.square().sum(0)), divergence


def output_layer(kernel: Gram, targets: Tensor, precision_root: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean and variance of f at the data rows, and the KL, had `targets` been seen at the inducing rows."""
    factor, white, rest = _regression(kernel)
    seen, identity = factor.T @ precision_root, torch.eye(len(factor), dtype=torch.float64)
    root = torch.linalg.cholesky(identity + seen @ seen.T)
    spread = _solve(root, identity)
    mean = spread.T @ (spread @ (seen @ (targets @ precision_root)))
    divergence = (spread.square().sum() + mean @ mean - len(mean)) / 2 + root.diagonal().log().sum()
    return mean @ white, rest + (spread @ white).square().sum(0), divergence


def drawn(parameters: Parameters, noise: Noise) -> tuple[Parameters, Tensor]:
    """Each parameter with a log deviation, drawn from its normal posterior, and an unbiased estimate of their KL."""
    found, divergence = dict(parameters), torch.zeros((), dtype=torch.float64)
    for name in (*PRIOR_DEVIATIONS, "log_noise"):
        if (spread := parameters.get(f"{name}_spread")) is None:
            continue
        mean = parameters[name]
        value = found[name] = mean + spread.exp() * noise.normal(*mean.shape)
        if prior := PRIOR_DEVIATIONS.get(name):
            terms = (mean.square() + (2 * spread).exp()) / (2 * prior**2) + math.log(prior)
        else:  # v is half-Cauchy, so log v has the density 1 / (pi cosh)
            terms = torch.logaddexp(value, -value) + math.log(math.pi / 8) / 2
        divergence = divergence + (terms - spread - 0.5).sum()
    return found, divergence


def forward(parameters: Parameters, x: Tensor, noise: Noise) -> tuple[Tensor, Tensor, Tensor]:
    """For one draw of the Gram matrices: the mean and variance of f at the rows of x, and the sum of the KLs."""
    p, inputs = parameters, x.shape[1]
    delta, gamma, bias = p["log_delta"].exp(), p["log_gamma"].exp(), p["log_bias"].exp()
    root, total = draw_root(torch.eye(inputs, dtype=torch.float64), delta[0], gamma[0], p["input_v"], noise)
    left, right = ((rows * p["log_scale"].exp() + p["shift"]) @ root / inputs**0.5 for rows in (p["inducing"], x))
    kernel = relu_kernel(Gram(left @ left.T, left @ right.T, right.square().sum(1)), bias[0])
    for layer, v in enumerate(p["hidden_v"], 1):
        gram, divergence = hidden_layer(kernel, delta[layer], gamma[layer], v, noise)
        kernel, total = relu_kernel(gram, bias[layer]), total + divergence
    # In units of the amplitude
    amplitude, precision_root = (p["log_signal"] / 2).exp(), p["mixing"].tril(-1) + p["log_weight"].exp().diag()
    mean, variance, divergence = output_layer(
        kernel, p["targets"] / amplitude, precision_root * (amplitude / (p["log_noise"] / 2).exp())
    )
    return amplitude * mean, amplitude**2 * variance, total + divergence


def bound(parameters: Parameters, x: Tensor, y: Tensor, rows: int, noise: Noise) -> Tensor:
    """An unbiased estimate of E log p(y | f) - KL <= log p(y), from a batch of all the `rows`."""
    parameters, own = drawn(parameters, noise)
    (mean, variance, divergence), log_noise = forward(parameters, x, noise), parameters["log_noise"]
    misfit = ((y - mean).square() + variance).mean() / log_noise.exp()
    return -rows / 2 * (misfit + log_noise + math.log(2 * math.pi)) - divergence - own


def _regression(kernel: Gram) -> tuple[Tensor, Tensor, Tensor]:
    """L with L L^T the inducing block, L^-1 times the cross block, and each data row's Schur complement."""
    factor = torch.linalg.cholesky(kernel.inducing)
    white = _solve(factor, torch.eye(len(factor), dtype=torch.float64)) @ kernel.cross  # faster than a wide solve
    return factor, white, (kernel.diagonal - white.square().sum(0)).clamp(min=1e-300)


def _solve(lower: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(lower, right, upper=False)
