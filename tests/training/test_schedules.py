"""`rate_schedule`, against torch's schedulers on their own."""

import json
from types import SimpleNamespace

import pytest
import torch
from torch.optim import lr_scheduler

from foldseal.errors import InputError
from foldseal.training.history import History
from foldseal.training.schedules import Schedule
from tests.project import LAKES, Project

LOSSES = [5, 4, 4, 4, 4, 3, 3, 3]


def optimizer():
    return torch.optim.AdamW([torch.zeros(1, requires_grad=True)], 0.1)


@pytest.mark.parametrize("resumed_after", [0, 3])
@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        (lr_scheduler.MultiStepLR, {"milestones": [2, 5]}),
        (lr_scheduler.OneCycleLR, {"max_lr": 0.5, "total_steps": len(LOSSES)}),
        (lr_scheduler.ReduceLROnPlateau, {"patience": 1}),
    ],
)
def test_it_gives_the_schedulers_own_settings_from_any_epoch_on(make, arguments, resumed_after):
    learner, plain = SimpleNamespace(optimizer=optimizer()), optimizer()
    schedule, scheduler, history = Schedule(0.1, make, arguments), make(plain, **arguments), History()
    schedule.begin(learner)
    for epoch, loss in enumerate(LOSSES):
        history.epochs.append({"loss": loss})
        plain.step()
        scheduler.step(*[loss] * (make is lr_scheduler.ReduceLROnPlateau))
        if epoch >= resumed_after:
            schedule(learner, history)
            ours, theirs = learner.optimizer.param_groups[0], plain.param_groups[0]
            assert (ours["lr"], ours["betas"]) == (theirs["lr"], theirs["betas"])


def test_wrong_settings_are_named():
    with pytest.raises(InputError, match="step_size"):
        Schedule(0.1, lr_scheduler.StepLR, {}).begin(object())


def test_a_study_names_one_for_each_arm(tmp_path):
    (tmp_path / "rates.py").write_text(
        "from torch.optim.lr_scheduler import LambdaLR\n"
        "def harmonic(optimizer):\n"
        "    return LambdaLR(optimizer, lambda epoch: 1 / (1 + epoch))\n"
    )
    halving = {"use": "torch.optim.lr_scheduler:ExponentialLR", "with": {"gamma": 0.5}}
    arms = {
        "fixed": {"rate_schedule": "fixed"},
        "halving": {"rate_schedule": halving, "extend": [{"epochs": 2, "learning_rate": 0.04}]},
        "own": {"rate_schedule": {"use": "rates:harmonic"}},
    }
    project = Project.create(tmp_path, LAKES | {"split": {"test": ["map-00"]}, "arms": arms})
    project.change(options={"epochs": 3, "learning_rate": 0.06})
    project.quickly()
    expected = {"fixed": [0.06] * 3, "halving": [0.06, 0.03, 0.015, 0.04, 0.02], "own": [0.06, 0.03, 0.02]}
    for arm, rates in expected.items():
        history = json.loads((project.results / f"fits/{arm}/fold-0/seed-0/history.json").read_text())
        assert [epoch["learning_rate"] for epoch in history["epochs"]] == pytest.approx(rates)
    assert [path.name for path in (project.bundle / "data/code").rglob("*.py")] == ["rates.py"]
