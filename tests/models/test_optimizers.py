import subprocess
import sys

import pytest
import torch

from nextbell.training.optimizers import OPTIMIZERS, optimizer_step

CLASSES = {name.lower(): kind for name, kind in vars(torch.optim).items() if name[0].isupper()}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_step_is_that_of_torchs_class(name):
    gradients = torch.randn(20, 7, generator=torch.Generator().manual_seed(0))
    ours, gradient, theirs = torch.ones(7), torch.zeros(7), torch.ones(7, requires_grad=True)
    step = optimizer_step(name, ours, gradient, lr=0.05, weight_decay=0.1)
    reference = CLASSES[name]([theirs], lr=0.05, weight_decay=0.1)
    for values in gradients:
        gradient.copy_(values)
        step()
        theirs.grad = values.clone()
        reference.step()
    assert not torch.equal(ours, torch.ones(7))
    torch.testing.assert_close(ours, theirs.detach())


def test_no_optimizer_imports_torchs_compiler():
    code = (
        "import sys, torch; from nextbell.training.optimizers import OPTIMIZERS, optimizer_step\n"
        "for name in OPTIMIZERS: optimizer_step(name, torch.ones(2), torch.ones(2), 0.1, 0)()\n"
        "sys.exit('torch._dynamo' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
