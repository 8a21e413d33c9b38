import numpy as np
import pytest
import torch

from foldseal.errors import TrainingError
from foldseal.training.gradient import GradientLearner
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Phase, fit
from foldseal.training.networks import Scaler
from foldseal.training.state import read_state, write_state

X = torch.linspace(-1, 1, 46).reshape(23, 2).sin()
Y = X.square().sum(dim=1, keepdim=True)


def learner(optimizer=torch.optim.Adam, dropout=0.0, rate=0.05, batch_size=4, **settings):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Dropout(dropout), torch.nn.Linear(8, 1))

    def loss(rows):
        return (model(X[rows]) - Y[rows]).square().mean()

    return GradientLearner(model, optimizer(model.parameters(), rate), loss, len(X), batch_size, **settings)


def weights(fitted):
    return torch.nn.utils.parameters_to_vector(fitted.model.parameters()).detach()


def test_it_is_the_plain_torch_loop_with_torchs_cosine_schedule():
    ours, plain = learner(), learner()
    fit(ours, Phase(4, [Cosine(0.05, 4)]), seed=3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(plain.optimizer, 4)
    for epoch in range(4):
        for rows in torch.tensor(np.random.default_rng([3, epoch]).permutation(len(X))).split(4):
            plain.optimizer.zero_grad()
            plain.loss(rows).backward()
            plain.optimizer.step()
        schedule.step()
    torch.testing.assert_close(weights(ours), weights(plain))


def test_accumulating_equals_a_larger_batch_even_with_a_ragged_end():
    small, large = learner(torch.optim.SGD, accumulate=4), learner(torch.optim.SGD, batch_size=16)
    losses = [fit(each, Phase(3)).epochs[-1]["loss"] for each in (small, large)]
    torch.testing.assert_close(weights(small), weights(large))
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


def test_a_state_from_disk_goes_on_bit_for_bit_dropout_included(tmp_path):
    whole, first, second = (learner(dropout=0.5) for _ in range(3))
    fit(whole, Phase(4))
    history = fit(first, Phase(2))
    write_state(tmp_path / "state", first.state())
    second.restore(read_state(tmp_path / "state"))
    torch.manual_seed(99)
    fit(second, Phase(2), history=history)
    assert torch.equal(weights(second), weights(whole))
    assert second.updates == whole.updates == 24


def test_autocast_runs_the_loss_in_bfloat16_and_keeps_float32_weights():
    fitted, seen = learner(precision="bfloat16"), set()
    fitted.model.register_forward_hook(lambda _module, _input, output: seen.add(output.dtype))
    fit(fitted, Phase(1))
    assert (seen, weights(fitted).dtype) == ({torch.bfloat16}, torch.float32)


def test_a_diverging_loss_names_the_update():
    with pytest.raises(TrainingError, match=r"The loss is (inf|nan) at update \d+, in epoch 1"):
        fit(learner(torch.optim.SGD, rate=1e12), Phase(9))


def test_the_scaler_copes_with_constant_and_far_off_columns():
    values = torch.tensor([[0.1, 1.7e9], [0.1, 1.7e9 + 2], [0.1, 1.7e9 + 1]], dtype=torch.float64)
    scaler = Scaler(2)
    scaler.fit(values)
    torch.testing.assert_close(scaler(values), torch.tensor([[0, -1], [0, 1], [0, 0]]) * 1.5**0.5)


def test_the_gradient_norm_is_that_of_the_whole_model():
    fitted = learner(rate=0, batch_size=len(X))
    gradients = torch.autograd.grad(fitted.loss(torch.arange(len(X))), list(fitted.model.parameters()))
    expected = torch.cat([each.flatten() for each in gradients]).norm().item()
    assert fit(fitted, Phase(1)).epochs[0]["gradient_norm"] == pytest.approx(expected)


def test_a_gradient_that_is_not_finite_is_skipped_and_counted_unless_all_are():
    fitted = learner()
    usual, bias = fitted.loss, fitted.model[2].bias

    def kinked(rows, bad=(0,)):
        return usual(rows) + ((bias - bias.detach()).sqrt().sum() if set(bad) & set(rows.tolist()) else 0)

    fitted.loss = kinked
    assert [epoch["skipped_updates"] for epoch in fit(fitted, Phase(2)).epochs] == [1, 1]
    assert fitted.updates == 10
    assert weights(fitted).isfinite().all()
    fitted.loss = lambda rows: kinked(rows, range(len(X)))
    with pytest.raises(TrainingError, match="No gradient was finite in epoch 1, from update 11 on"):
        fit(fitted, Phase(1))


@pytest.mark.parametrize(("rows", "size", "batches"), [(9, 4, [4, 5]), (10, 4, [4, 4, 2]), (2, 1, [1, 1])])
def test_no_last_row_is_left_alone_for_batch_normalisation_to_fail_on(rows, size, batches):
    fitted, seen = learner(batch_size=size), []
    loss, fitted.rows = fitted.loss, rows
    fitted.loss = lambda batch: seen.append(len(batch)) or loss(batch)
    fit(fitted, Phase(1))
    assert seen == batches


def test_a_batch_with_nothing_to_teach_makes_no_update():
    fitted, after = learner(optimizer=torch.optim.AdamW), []
    loss = fitted.loss
    fitted.loss = lambda batch: None if fitted.updates else loss(batch)
    fitted.after_update = lambda _: after.append(weights(fitted))
    metrics = fit(fitted, Phase(1)).epochs[0]
    assert (len(after), metrics["skipped_updates"], metrics["unsupported_updates"] > 0) == (1, 0, True)
    assert torch.equal(after[0], weights(fitted))


def test_the_rate_warms_up_by_the_update_and_then_follows_the_cosine():
    model, seen = torch.nn.Linear(1, 1, bias=False), []
    learner = GradientLearner(
        model, torch.optim.SGD(model.parameters(), 1), lambda rows: model.weight.sum(), 2, 1, warmup=4
    )
    learner.after_update = lambda _: seen.append(model.weight.item())
    seen.append(model.weight.item())
    fit(learner, Phase(4, [Cosine(1, 4, delay=2)]))
    assert (-np.diff(seen)).tolist() == pytest.approx([0.25, 0.5, 0.75, 1, 1, 1, 0.5, 0.5], abs=1e-6)
