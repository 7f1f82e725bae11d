"""Adversarial losses and penalties, on the critic's raw scores."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus


def critic_loss(kind: str, real: Tensor, fake: Tensor) -> Tensor:
    if kind == "bce":
        return softplus(-real).mean() + softplus(fake).mean()
    if kind == "hinge":
        return (1 - real).relu().mean() + (1 + fake).relu().mean()
    return fake.mean() - real.mean()


def generator_loss(kind: str, fake: Tensor) -> Tensor:
    return softplus(-fake).mean() if kind == "bce" else -fake.mean()


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """The rawhide paper's equation 11: (‖∇D‖ − 1)² at random points between real and fake."""
    share = torch.rand(len(real), 1, 1, 1, device=real.device)
    return (_slopes(critic, real.lerp(fake, share)) - 1).square().mean()


def r1_penalty(critic: Callable[[Tensor], Tensor], real: Tensor) -> Tensor:
    """½ ‖∇D‖² at real images."""
    return _slopes(critic, real).square().mean() / 2


def _slopes(critic: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    images = images.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(critic(images).sum(), images, create_graph=True)
    norms: Tensor = torch.linalg.vector_norm(gradient.flatten(1), dim=1)
    return norms
