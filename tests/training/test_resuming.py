import itertools
import math
import random
import signal
import sys
import threading
from dataclasses import asdict, dataclass
from functools import cache, partial

import numpy as np
import pytest
import torch

from foldseal.errors import PausedError
from foldseal.training.checkpoints import Checkpoints
from foldseal.training.determinism import GlobalStreams
from foldseal.training.hooks import Cosine, Plateau
from foldseal.training.loop import Phase, fit
from foldseal.training.selection import BestValidation
from foldseal.training.state import read_state, write_state
from tests.project import flip_byte
from tests.training.test_gradient import learner


def jitter(fitted, history):
    """Draws from every global stream."""
    noise = random.random() + np.random.random() + torch.rand(()).item()  # noqa: NPY002
    fitted.optimizer.param_groups[0]["lr"] *= 1 + noise


def reshape(fitted, history):
    if len(history.epochs) == 2:
        fitted.batch_size, fitted.accumulate, fitted.model[1].p = 2, 2, 0.1
        fitted.model[0].requires_grad_(False)


def attempt(folder, pause_after=None, number=signal.SIGTERM, every_seconds=3600, extra=lambda _: []):
    """A two-phase fit from a fresh start, as a new process would make it. Returns all that it leaves."""
    fitted, selection = learner(dropout=0.3), BestValidation()
    fitted.validation_loss = lambda: fitted.loss(torch.arange(5))
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002

    def interrupt(_, history):
        if len(history.epochs) == pause_after:
            signal.raise_signal(number)

    shared = [*extra(fitted), jitter, reshape, interrupt, selection, GlobalStreams()]
    phases = Phase(9, [Plateau(patience=2, margin=9), *shared]), Phase(3, [Cosine(0.05, 3), *shared])
    history = fit(fitted, *phases, checkpoints=Checkpoints(folder, every_seconds))
    folder.mkdir(exist_ok=True)
    write_state(folder / "end", {"last": fitted.state(), "best": selection.choose(fitted, history)})
    return asdict(history), (folder / "end").read_bytes()


@pytest.mark.parametrize("epoch", range(1, 7))
def test_a_pause_after_any_epoch_changes_no_byte(tmp_path, epoch):
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(PausedError) as paused:
        attempt(tmp_path / "a", epoch, [signal.SIGTERM, signal.SIGINT][epoch % 2])
    (saved,) = (tmp_path / "a").iterdir()
    assert paused.value.progress == {"epochs": epoch, "updates": 6 * epoch, "checkpoint": saved.stem[-64:]}
    assert signal.getsignal(signal.SIGTERM) is handler
    assert attempt(tmp_path / "a", epoch) == attempt(
        tmp_path / "b"
    )  # it would pause again, had it begun again


def test_a_damaged_checkpoint_is_set_aside_for_the_one_before(tmp_path, capsys):
    with pytest.raises(PausedError):
        attempt(tmp_path / "a", 4, every_seconds=0)
    _, newest = sorted((tmp_path / "a").iterdir())
    flip_byte(newest)
    assert attempt(tmp_path / "a") == attempt(tmp_path / "b")
    assert capsys.readouterr().err.endswith(".damaged.\nResuming after epoch 3.\n")
    assert newest.with_suffix(".damaged").exists()


def counter(fitted):
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    return [count]


def scheduler(fitted):
    schedule = torch.optim.lr_scheduler.StepLR(fitted.optimizer, 2)
    return [lambda *_: schedule.step()]


def average(fitted):
    mean = torch.zeros(1)
    return [lambda *_: mean.lerp_(fitted.model[2].bias.detach(), 0.1) is None]


def iterator(fitted):
    calls = itertools.count()
    return [lambda *_: next(calls) < 0]


def generator(fitted):
    calls = (call for call in range(99))
    return [lambda *_: next(calls) < 0]


def own_stream(fitted):
    stream = random.Random(0)
    return [lambda *_: stream.random() < 0]


def deep_list(fitted):
    nest = [[[[[[[[[]]]]]]]]]
    return [lambda *_: nest[0][0][0][0][0][0][0][0].append(1)]


def class_attribute(fitted):
    class Count:
        calls = 0

        def __call__(self, *_):
            Count.calls += 1

    return [Count()]


class Shy:
    calls = 0

    def __call__(self, *_):
        self.calls += 1

    def __getstate__(self):
        return {}


def not_pickled(fitted):
    return [Shy()]


def behind_a_cache(fitted):
    @cache
    def calls():
        return []

    return [lambda *_: calls().append(1)]


CALLS = []


def note_call():
    CALLS.append(1)


def global_of_a_helper(fitted):
    return [lambda *_: any(note_call() for _ in range(1))]


@pytest.mark.parametrize(
    "hidden",
    [
        counter,
        scheduler,
        average,
        iterator,
        generator,
        own_stream,
        deep_list,
        class_attribute,
        not_pickled,
        behind_a_cache,
        global_of_a_helper,
    ],
)
def test_a_callback_with_hidden_state_is_never_resumed_without_it(tmp_path, capsys, hidden):
    with pytest.raises(PausedError, match="with nothing saved"):
        attempt(tmp_path / "a", 3, every_seconds=0, extra=hidden)
    assert capsys.readouterr().err.count("cannot be resumed") == 1
    assert attempt(tmp_path / "a", extra=hidden) == attempt(tmp_path / "b", extra=hidden)


class StopAt:
    def __init__(self, epochs):
        self.epochs = epochs
        self.lock, self.log = threading.Lock(), sys.__stderr__

    def begin(self, fitted):
        self.learner = fitted

    def __call__(self, fitted, history):
        return is_among(self.epochs, fitted, history)


@dataclass(frozen=True)
class StopBelow:
    loss: float

    def check(self, fitted, history):
        return history.epochs[-1]["loss"] < self.loss


def is_among(epochs, fitted, history):
    return len(history.epochs) in epochs


def test_callbacks_that_remember_nothing_are_resumed(tmp_path):
    def harmless(fitted):
        limits = np.zeros(9)
        root, mean = math.sqrt, np.mean

        weights, numbers = torch.ones(3), (number for number in ())

        def declared(_, history):
            return any(numbers)

        declared.stateless = True
        return [
            StopAt([50, 60]),
            StopBelow(0).check,
            partial(is_among, {"epochs": 50}),
            lambda *_: root(mean([fitted.rows])) < 0,
            lambda _, history: weights.sum().item() < limits[len(history.epochs)],
            declared,
        ]

    with pytest.raises(PausedError, match="which is saved"):
        attempt(tmp_path / "a", 3, extra=harmless)
    assert attempt(tmp_path / "a", extra=harmless) == attempt(tmp_path / "b", extra=harmless)


class Clip:
    def begin(self, fitted):
        for parameter in fitted.model[2].parameters():
            parameter.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01) / 2)

    def __call__(self, fitted, history):
        return None


@pytest.mark.parametrize("epoch", [2, 3, 4])
def test_what_a_callback_installs_at_the_start_of_a_phase_is_there_after_a_resume(tmp_path, epoch):
    def clipped(_):
        return [Clip()]

    with pytest.raises(PausedError, match="which is saved"):
        attempt(tmp_path / "a", epoch, extra=clipped)
    assert attempt(tmp_path / "a", extra=clipped) == attempt(tmp_path / "b", extra=clipped)


def test_equal_tensors_are_stored_once_and_come_back_apart(tmp_path):
    weights = np.arange(100_000, dtype=np.float32)
    other = np.concatenate([weights[:-1], weights[:1]])
    state = {"model": weights, "best": [weights.copy(), other, weights.view(np.int32)]}
    write_state(tmp_path / "state", state)
    assert 3 * weights.nbytes < (tmp_path / "state").stat().st_size < 3.01 * weights.nbytes
    back = read_state(tmp_path / "state")
    np.testing.assert_equal(back, state)
    assert not np.shares_memory(back["model"], back["best"][0])
