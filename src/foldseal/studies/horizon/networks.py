"""Which scorer a config stands for."""

from collections.abc import Callable
from functools import partial

from torch import nn

from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.grid_network import GridNetwork
from foldseal.studies.horizon.scorer import RowScorer, Scorer, StateScorer
from foldseal.studies.horizon.settings import Config
from foldseal.studies.horizon.towers import Towers


def scorer_of(config: Config, model: Callable[..., nn.Module] | None = None) -> Scorer:
    """With new weights. `model` is the user's own class, if the config names one."""
    shape, contract = config["scorer"], Contract(**config["contract"])
    behaviour = "constraint" in config
    network: Callable[[int], nn.Module]
    if model:
        network = partial(model, contract, **config["model_options"])
    elif config.get("network") == "grid":
        network = partial(GridNetwork, contract, hidden=shape["hidden"], horizon=shape["horizon"])
    elif config.get("network") == "towers":
        network = partial(
            Towers, contract, hidden=shape["hidden"], horizon=shape["horizon"], context=shape["context"]
        )
    else:
        return RowScorer(**shape, behaviour=behaviour)
    scorer = StateScorer(
        network, shape["features"], shape["horizon"], shape["feasibility"], shape["bins"], behaviour
    )
    scorer.states_at_once = config.get("states_at_once", scorer.states_at_once)
    scorer.every_horizon = config.get("network") == "grid"
    scorer.has_modes = model is not None
    return scorer
