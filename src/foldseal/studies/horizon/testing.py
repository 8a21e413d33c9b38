"""For the tests of a scorer of your own."""

from pathlib import Path

import torch
from torch import Tensor, nn

from foldseal.data.sources import sources
from foldseal.provenance.importing import exact_imports, resolve
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.scorer import StateScorer
from foldseal.studies.horizon.seen import Seen
from foldseal.studies.horizon.start import start
from foldseal.study.file import load_study

__all__ = ["assert_scorer_ignores_order"]

_STATES = 8
_ORDERS = 5


def assert_scorer_ignores_order(study_file: Path | str) -> None:
    """For each arm's network, shuffle the candidates of some of the source's states, and require the same Q.

    The weights are drawn at random, so that a layer which starts at zero cannot hide a fault. A candidate's
    value must not depend on the padding or on the batch's other states either.
    """
    study = load_study(Path(study_file))
    with exact_imports(study.path.parent), torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        source = next(iter(sources(study.reading, list(study.sources.roots.values())).values()))
        log = Log.of(resolve(study.kind.read)(source))
        ordered = (-log.offers.count).argsort(kind="stable")[: (log.offers.count > 1).sum()]
        states = ordered[:: -(-len(ordered) // _STATES)]
        checked = 0
        for arm, options in study.arms.items():
            scorer = start(log, options | {"device": "cpu"})[0].eval()  # type: ignore[arg-type]
            if isinstance(scorer, StateScorer):
                seen = scorer.prepare(log.offers).reader.seen(states, states % scorer.horizon + 1)
                _assert_alike(scorer.net, seen, arm)
                checked += 1
    if not checked:
        raise AssertionError("No arm of the study has a network that sees whole states. Set options.model.")


def _assert_alike(net: nn.Module, seen: Seen, arm: str) -> None:
    net(seen)  # a lazy layer takes its shape
    for parameter in net.parameters():
        parameter.add_(torch.randn_like(parameter) / 10)
    together = net(seen)
    for state, count in enumerate(seen.present.sum(dim=1).tolist()):
        alone = net(_one_state(seen, state, torch.arange(count)))[0]
        _require_close(together[state, :count], alone, arm, "the padding, or the other states of its batch")
        for _ in range(_ORDERS):
            order = torch.randperm(count)
            _require_close(net(_one_state(seen, state, order))[0], alone[order], arm, "the candidates' order")


def _one_state(seen: Seen, state: int, order: Tensor) -> Seen:
    own = slice(state, state + 1)
    return Seen(
        seen.features[own, order],
        seen.present[own, order],
        seen.steps_left[own],
        seen.state_features[own],
        {name: array[own] for name, array in seen.state_arrays.items()},
        {name: array[own, order] for name, array in seen.candidate_arrays.items()},
    )


def _require_close(found: Tensor, expected: Tensor, arm: str, cause: str) -> None:
    if not (gap := (found - expected).abs().max()) <= 1e-4 * expected.abs().max() + 1e-6:
        raise AssertionError(
            f'In the arm "{arm}", a candidate\'s value depends on {cause}: it moved by {gap:.3g}.'
        )
