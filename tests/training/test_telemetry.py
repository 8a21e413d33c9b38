import json
from contextlib import closing

import numpy as np
import pytest
import torch
from scipy.signal import lfilter
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from foldseal.execution.progress import last_epoch
from foldseal.training.loop import Phase, fit
from foldseal.training.telemetry import Telemetry
from tests.training.test_gradient import learner, weights


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_smoothed_losses_are_those_of_the_whole_fit_even_after_a_resume(tmp_path):
    fitted, log, phases = learner(), tmp_path / "epochs.jsonl", [Phase(4), Phase(11)]
    history = fit(fitted, phases[0], observer=Telemetry(log, phases))
    fit(fitted, phases[1], history=history, observer=Telemetry(log, phases))
    logged, losses = lines(log), np.array([epoch["loss"] for epoch in history.epochs])
    assert [(line["epoch"], line["most_epochs"], line["updates"]) for line in logged] == [
        (epoch, 15, 6 * epoch) for epoch in range(1, 16)
    ]
    ema = lfilter([0.1], [1, -0.9], losses, zi=[0.9 * losses[0]])[0]
    assert [line["loss_ema"] for line in logged] == pytest.approx(ema)
    assert logged[-1]["loss_mean"] == pytest.approx(losses[-10:].mean())
    assert logged[0]["most_seconds_left"] == pytest.approx(14 * logged[0]["seconds"], abs=1e-3)

    with log.open("a") as file:
        file.write('{"epoch": 16, "lo')
    progress = last_epoch(tmp_path)
    assert (progress.epoch, progress.loss_ema) == (15, logged[-1]["loss_ema"])


def test_tensorboard_reads_the_same_losses_and_changes_no_weight(tmp_path):
    fitted, plain = learner(dropout=0.2), learner(dropout=0.2)
    stream = torch.get_rng_state()
    with closing(Telemetry(tmp_path / "epochs.jsonl", [Phase(3)], tmp_path)) as observer:
        history = fit(fitted, Phase(3), observer=observer)
    assert torch.equal(stream, torch.get_rng_state())
    fit(plain, Phase(3))
    assert torch.equal(weights(fitted), weights(plain))
    events = EventAccumulator(str(tmp_path)).Reload().Scalars("loss")
    assert [event.value for event in events] == pytest.approx([epoch["loss"] for epoch in history.epochs])
