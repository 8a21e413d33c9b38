import pytest

from foldseal.data.validation import validation_units
from foldseal.errors import InputError, TrainingError
from foldseal.training.history import Stop
from foldseal.training.hooks import Plateau
from foldseal.training.loop import Phase, fit
from foldseal.training.selection import RULES


class Scripted:
    """Reports the given values, one an epoch."""

    def __init__(self, metric, *values):
        self.metric, self.values, self.seen = metric, values, []

    def epoch(self, index, rng):
        self.seen.append(rng.random())
        return {self.metric: self.values[index]}

    def state(self):
        return {"seen": self.seen}


def stops(history):
    return [(phase["epochs"], phase["stop"]) for phase in history.phases]


def test_each_phase_says_why_it_stopped():
    calls = []
    history = fit(
        Scripted("loss", 9, 8, 7, 6, 5, 4, 4.5, 4, 3),
        Phase(2),
        Phase(
            9,
            [
                lambda _, history: len(history.current) == 2,
                lambda _, history: calls.append(len(history.epochs)),
            ],
        ),
        Phase(9, [Plateau(patience=2)]),
    )
    assert stops(history) == [(2, "cap"), (2, "callback"), (4, "plateau")]
    assert calls == [3, 4]


def test_only_a_gradient_test_earns_converged():
    assert stops(fit(Scripted("loss", 1, 1), Phase(2, [lambda *_: Stop.CONVERGED]))) == [(1, "callback")]
    assert stops(fit(Scripted("full_gradient_norm", 1, 0.1, 0), Phase(3, tolerance=0.1))) == [
        (2, "converged")
    ]
    with pytest.raises(TrainingError, match="full_gradient_norm"):
        fit(Scripted("loss", 0), Phase(1, tolerance=1))


def test_randomness_is_a_function_of_seed_and_epoch():
    whole, halves, other = (Scripted("loss", 1, 1, 1, 1) for _ in range(3))
    fit(whole, Phase(4), seed=5)
    fit(halves, Phase(2), seed=5, history=fit(halves, Phase(2), seed=5))
    fit(other, Phase(4), seed=6)
    assert whole.seen == halves.seen
    assert len({*whole.seen, *other.seen}) == 8


def test_a_non_finite_metric_fails_the_fit():
    with pytest.raises(TrainingError, match="In epoch 2, loss is nan"):
        fit(Scripted("loss", 1, float("nan")), Phase(2))


@pytest.mark.parametrize(("rule", "epoch"), [("last", 4), ("best_validation", 2)])
def test_selection_gives_the_state_as_it_was_at_its_epoch(rule, epoch):
    learner, selection = Scripted("validation_loss", 3, 1, 1, 2), RULES[rule]()
    history = fit(learner, Phase(4, [selection]))
    assert selection.choose(learner, history) == (epoch, {"seen": learner.seen[:epoch]})


def test_validation_takes_some_units_and_never_all():
    units = list("abcdefghij")
    assert [len(validation_units(units, share)) for share in (0, 0.01, 0.3)] == [0, 1, 3]
    with pytest.raises(InputError, match="all 10 units"):
        validation_units(units, 0.99)
