"""The quick AdamW against torch's own."""

import copy
import subprocess
import sys

import pytest
import torch

from foldseal.training.adam import AdamW


def descend(model, optimizer, steps=12):
    inputs = torch.linspace(-1, 1, 15).reshape(5, 3)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    for _ in range(steps):
        optimizer.zero_grad()
        (model["narrow"](inputs).square().sum() + model["wide"](inputs.double()).abs().sum()).backward()
        optimizer.step()
        schedule.step()
    return model.state_dict(), optimizer.state_dict()


@pytest.fixture
def model():
    torch.manual_seed(0)
    layers = {name: torch.nn.Linear(3, 2) for name in ("narrow", "wide", "unused")}
    return torch.nn.ModuleDict(layers | {"wide": layers["wide"].double()})


@pytest.mark.parametrize("changes", [{}, {"maximize": True}, {"amsgrad": True}, {"betas": (0.5, 0.9)}])
def test_it_gives_the_bits_of_torchs(model, changes):
    twin = copy.deepcopy(model)
    ours = AdamW(model.parameters(), 0.1, 0.05)
    theirs = torch.optim.AdamW(twin.parameters(), 0.1, weight_decay=0.05, fused=True)
    for optimizer in (ours, theirs):
        optimizer.param_groups[0].update(changes)
    torch.testing.assert_close(descend(model, ours), descend(twin, theirs), rtol=0, atol=0)


def test_a_hook_is_called_once_for_each_step(model):
    calls = []
    optimizer = AdamW(model.parameters(), 0.1)
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    descend(model, optimizer, steps=3)
    assert len(calls) == 3


def test_it_imports_no_compiler():
    code = """if True:
        import sys, torch
        from foldseal.training.adam import AdamW
        weight = torch.ones(1, requires_grad=True)
        optimizer = AdamW([weight], 0.1)
        weight.sum().backward()
        optimizer.step(), optimizer.zero_grad(), optimizer.load_state_dict(optimizer.state_dict())
        print(weight.item() < 1, "torch._dynamo" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n"
