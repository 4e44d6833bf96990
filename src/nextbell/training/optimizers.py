"""torch's optimizers for one vector of weights.

These are the functions behind the classes of `torch.optim`, with the classes' defaults. The classes
import torch's compiler, which takes two seconds in each process and is never used here.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.adadelta import adadelta
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam
from torch.optim.adamax import adamax
from torch.optim.adamw import adamw
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

MOMENTS = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
ADAM = {"max_exp_avg_sqs": [], "amsgrad": False, "fused": True, **MOMENTS}
PLAIN_RMSPROP = {"grad_avgs": [], "momentum_buffer_list": [], "momentum": 0, "centered": False}
PLAIN_SGD = {"momentum_buffer_list": [None], "momentum": 0, "dampening": 0, "nesterov": False}

# By name: the update, its running statistics of the gradient, and its fixed arguments.
OPTIMIZERS: dict[str, tuple[Callable[..., None], list[str], dict[str, Any]]] = {
    "sgd": (sgd, [], PLAIN_SGD),
    "adam": (adam, ["exp_avgs", "exp_avg_sqs"], ADAM),
    "adamw": (adamw, ["exp_avgs", "exp_avg_sqs"], ADAM),
    "adamax": (adamax, ["exp_avgs", "exp_infs"], MOMENTS),
    "rmsprop": (rmsprop, ["square_avgs"], {"alpha": 0.99, "eps": 1e-8, **PLAIN_RMSPROP}),
    "adagrad": (adagrad, ["state_sums"], {"lr_decay": 0, "eps": 1e-10}),
    "adadelta": (adadelta, ["square_avgs", "acc_deltas"], {"rho": 0.9, "eps": 1e-6}),
}


def optimizer_step(
    name: str, weights: Tensor, gradient: Tensor, lr: float, weight_decay: float
) -> Callable[[], None]:
    """A function that moves `weights` one step, by what `gradient` holds when it is called."""
    update, statistics, fixed = OPTIMIZERS[name]
    state = {key: [torch.zeros_like(weights)] for key in statistics}
    if state:
        # Only a fused update counts its steps on the weights' device.
        state["state_steps"] = [
            torch.zeros((), device=weights.device if "fused" in fixed else None)
        ]
    rates = {"lr": lr, "weight_decay": weight_decay}
    return partial(update, [weights], [gradient], maximize=False, **state, **fixed, **rates)
