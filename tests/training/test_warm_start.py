import copy

import pytest
import torch

from foldseal.errors import InputError, LeakError
from foldseal.training.loop import Phase, Training, fit
from foldseal.training.snapshots import Snapshot
from foldseal.training.warm_start import require_unseen, start_from
from tests.training.test_gradient import learner, weights


def donor():
    fitted = learner()
    fit(fitted, Phase(2))
    return fitted, Snapshot(
        {name: each.numpy() for name, each in fitted.model.state_dict().items()}, {"hidden": [8]}, {}
    )


def test_the_weights_reach_the_target_network_and_the_optimizer_stays_new():
    (theirs, snapshot), ours = donor(), learner()
    ours.companion = copy.deepcopy(ours.model)
    start_from(snapshot, Training(ours, [], {"hidden": (8,)}))
    assert torch.equal(weights(ours), weights(theirs))
    assert torch.equal(ours.companion[0].weight, theirs.model[0].weight)
    assert (ours.updates, ours.optimizer.state) == (0, {})


def test_another_architecture_is_refused():
    with pytest.raises(InputError, match=r'"hidden": \[8\], but this fit has \[9\]'):
        start_from(donor()[1], Training(learner(), [], {"hidden": [9]}))


def test_a_unit_is_known_under_another_spelling():
    require_unseen(["Acme"], ["Acme 2"])
    with pytest.raises(LeakError, match='"Acme"'):
        require_unseen(["Acme", "b"], ["acme ", "c"])
