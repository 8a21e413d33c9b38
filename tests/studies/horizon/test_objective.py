"""The objective and its side tasks, against loops over the definitions and against dynamic programming."""

from collections import defaultdict
from functools import cache

import numpy as np
import pytest
import torch
from torch.nn.functional import softplus

from foldseal.studies.horizon import side_tasks
from foldseal.studies.horizon.coral import Coral, probabilities, saturated
from foldseal.studies.horizon.objective import Batch, Scores, States, double_q

B, A, H = 40, 4, 3


class Table(torch.nn.Module):
    """A candidate's one feature is its row of the table."""

    def __init__(self, values):
        super().__init__()
        self.values = torch.nn.Parameter(torch.tensor(values, dtype=torch.float32))

    def forward(self, features, steps_left):
        assert steps_left.min() >= 1
        value = self.values[features[:, 0].long(), steps_left - 1]
        return Scores(value, feasibility=value)


def random_batch(seed):
    """No two entries share a row, and each mask is drawn by itself."""
    rng = np.random.default_rng(seed)
    now, successor = (
        States(row, *(rng.random((2, B, A)) < 0.75)) for row in np.arange(2 * B * A).reshape(2, B, A)
    )
    batch = Batch(
        torch.arange(2.0 * B * A)[:, None],
        now,
        successor,
        reward=rng.normal(size=(B, A)).astype("f4"),
        label=rng.random((B, A)) < 0.8,
        chosen=np.arange(A) == rng.integers(A, size=(B, 1)),
        steps_left=rng.integers(1, H + 1, B),
        terminal=rng.random(B) < 0.2,
        admission=rng.random(B) < 0.8,
        step=rng.random(B) < 0.9,
    )
    return batch, *(Table(values) for values in rng.normal(size=(2, 2 * B * A, H)))


def naive(batch, online, target, discount):
    """The loss, and the (row, horizon) of each value that it regresses."""
    by_horizon, used = defaultdict(list), set()
    for state in np.flatnonzero(batch.step):
        h, errors, now, then = batch.steps_left[state], [], batch.now, batch.successor
        for slot in np.flatnonzero(now.candidate[state] & now.action[state] & batch.label[state]):
            if h > 1 and not (batch.chosen[state, slot] and batch.admission[state]):
                continue
            y, onward = batch.reward[state, slot], then.row[state][then.candidate[state] & then.action[state]]
            if h > 1 and not batch.terminal[state] and len(onward):
                best = max(onward, key=lambda row, h=h: online.values[row, h - 2].item())
                y += discount * target.values[best, h - 2].item()
            gap = abs(online.values[now.row[state, slot], h - 1].item() - y)
            errors.append(gap**2 / 2 if gap < 1 else gap - 0.5)
            used.add((now.row[state, slot], h - 1))
        if errors:
            by_horizon[h].append(np.mean(errors))
    return np.mean(list(map(np.mean, by_horizon.values()))), used


@pytest.mark.parametrize("seed", range(5))
def test_it_is_the_definition_and_masked_rows_get_no_gradient(seed):
    batch, online, target = random_batch(seed)
    loss = double_q(online, target, batch, 0.9).loss
    expected, used = naive(batch, online, target, 0.9)
    assert loss.item() == pytest.approx(expected, rel=1e-5)
    loss.backward()
    assert set(map(tuple, online.values.grad.nonzero().tolist())) == used
    assert target.values.grad is None


def test_padding_never_wins_when_all_legal_values_are_negative():
    batch, *_ = random_batch(0)
    legal = batch.successor.candidate & batch.successor.action
    values = np.zeros((2 * B * A, H))
    values[batch.successor.row[legal]] = -5
    batch = batch._replace(
        reward=0 * batch.reward, steps_left=np.full(B, 2), step=legal.any(1) & ~batch.terminal
    )
    assert set(double_q(Table(values), Table(values), batch, 1).target) == {-5}


def test_nan_in_an_unlabelled_row_changes_nothing():
    def outcome(fill):
        batch, online, target = random_batch(1)
        batch.reward[~batch.label] = fill
        batch.features[batch.now.row[~batch.label]] = fill
        backup = double_q(online, target, batch, 1)
        (loss := backup.loss + side_tasks.ranking(backup, batch, 0.1)).backward()
        return loss.item(), online.values.grad.tolist()

    assert outcome(np.nan) == outcome(0)


def test_a_batch_without_support_asks_no_scorer():
    batch, *_ = random_batch(0)
    assert double_q(None, None, batch._replace(label=~batch.now.action), 1) is None


def test_a_tabular_scorer_converges_to_dynamic_programming_at_every_horizon():
    """Eight states, whose rewards are all negative. Each action has three equally likely outcomes."""
    rng, states, discount = np.random.default_rng(0), 8, 0.9
    leads, reward = rng.integers(states, size=(states, A, 3)), -rng.random((states, A)).astype("f4") / 2
    ends, legal = rng.random(leads.shape) < 0.15, rng.random((states, A)) < 0.7
    legal[0] = False  # a dead end

    @cache
    def q(state, action, h):
        def later(successor):
            return max(
                (q(successor, action, h - 1) for action in np.flatnonzero(legal[successor])), default=0
            )

        outcomes = zip(leads[state, action], ends[state, action], strict=True)
        return reward[state, action] + discount * np.mean(
            [0 if end or h == 1 else later(to) for to, end in outcomes]
        )

    def sets(state):
        return States(A * state[:, None] + np.arange(A), np.ones((len(state), A), bool), legal[state])

    state, action, outcome, h = np.indices((*leads.shape, H)).reshape(4, -1)
    every, taken = np.ones(len(state), bool), (state, action, outcome)
    batch = Batch(
        torch.arange(1.0 * states * A)[:, None],
        sets(state),
        sets(leads[taken]),
        reward[state],
        legal[state],
        np.arange(A) == action[:, None],
        h + 1,
        ends[taken],
        every,
        every,
    )
    online = Table(np.zeros((states * A, H)))
    optimizer = torch.optim.SGD(online.parameters(), 20)
    for _ in range(300):
        optimizer.zero_grad()
        double_q(online, online, batch, discount).loss.backward()
        optimizer.step()
    exact = [[q(*pair, h) for h in range(1, H + 1)] for pair in np.argwhere(legal).tolist()]
    assert online.values.detach().numpy()[legal.ravel()] == pytest.approx(np.array(exact), abs=1e-4)


@pytest.mark.parametrize("by_state", [False, True])
def test_feasibility_counts_illegal_rows_and_no_padding(by_state):
    batch, online, _ = random_batch(2)
    errors = [
        [
            softplus(
                (-1 if batch.now.action[state, slot] else 1)
                * online.values[batch.now.row[state, slot], h - 1]
            ).item()
            for slot in np.flatnonzero(batch.now.candidate[state])
        ]
        for state, h in enumerate(batch.steps_left)
        if batch.step[state] and batch.now.candidate[state].any()
    ]
    expected = np.mean(list(map(np.mean, errors))) if by_state else np.mean(np.concatenate(errors))
    assert side_tasks.feasibility(online, batch, by_state=by_state).loss.item() == pytest.approx(
        expected, rel=1e-5
    )


def test_ranking_compares_the_labelled_candidates_of_one_state():
    batch, online, target = random_batch(3)
    usable, means = batch.now.candidate & batch.now.action & batch.label, []
    for state in np.flatnonzero(batch.step & (batch.steps_left == 1)):
        value, label = (
            online.values[batch.now.row[state][usable[state]], 0],
            batch.reward[state][usable[state]],
        )
        pairs = [softplus((value[j] - value[i]) / 0.5).item() for i, j in np.argwhere(label[:, None] > label)]
        means += [np.mean(pairs)] if pairs else []
    found = side_tasks.ranking(double_q(online, target, batch, 1), batch, 0.5)
    assert found.item() == pytest.approx(np.mean(means), rel=1e-5)


def test_advantage_is_the_spread_of_the_errors_that_leave_one_state():
    batch, online, target = random_batch(4)
    twins = np.arange(B) // 2 * 2
    now = States(*(array[twins] for array in batch.now))
    batch = batch._replace(now=now, steps_left=batch.steps_left[twins])
    backup = double_q(online, target, batch, 1)
    errors, fork = backup.scores.value.detach().numpy() - backup.target, twins[backup.support.nonzero()[0]]
    expected = np.mean([errors[fork == number].var() / 2 for number in set(fork)])
    assert side_tasks.advantage(backup, batch).item() == pytest.approx(expected, rel=1e-5)


def test_one_network_as_both_is_asked_once_and_gives_the_same():
    batch, online, _ = random_batch(5)
    calls = []
    online.register_forward_hook(lambda *_: calls.append(1))
    once = double_q(online, online, batch, 0.9).target
    assert len(calls) == 2
    assert np.array_equal(once, double_q(online, Table(online.values.tolist()), batch, 0.9).target)


def test_coral_by_hand():
    """The values are 0, 1 and 2, so the edges are 0.5 and 1.5."""
    decoder = Coral(3)
    decoder.span(0, 2)
    decoder.bias.data = torch.tensor([0.8, 0.3]).logit()
    scores = decoder(torch.zeros(3))
    assert scores.value.tolist() == pytest.approx([0.5 * 1 + 0.3 * 2] * 3)
    errors = decoder.error(scores, torch.tensor([0.5, 0.6, 9])).tolist()
    assert errors == pytest.approx(-np.log([0.2 * 0.7, 0.8 * 0.7, 0.8 * 0.3]))
    assert saturated(decoder(torch.tensor([-9.0, 0, 9]))).tolist() == [True, False, True]
    crossed = probabilities(torch.tensor([[0.4, 0.6]]).logit())
    assert crossed[0].tolist() == pytest.approx([0.5, 0, 0.5])
