"""A scorer before it trains, with all that is fitted or settled by then."""

import numpy as np
import torch

from foldseal.errors import InputError
from foldseal.provenance.importing import resolve
from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.networks import scorer_of
from foldseal.studies.horizon.offers import Offers
from foldseal.studies.horizon.scorer import Scorer
from foldseal.studies.horizon.settings import Config, Options, StoredContract
from foldseal.training.coarsening import rounded_outward
from foldseal.training.pretrained import make_savable

_USUAL_CONSTRAINT = 0.3

_PROBED = 4
"""The states that are enough to try a model on."""


def start(log: Log, options: Options) -> tuple[Scorer, Config]:
    """On its device, with the config that rebuilds it.

    Raises:
        InputError: The network does not suit the log, or the decoder cannot span the returns.
    """
    config = _config(log, options)
    model = resolve(options["model"]) if options["model"] else None
    scorer = scorer_of(config, model)
    offers = log.offers
    of_states = () if offers.state_features is None else offers.state_features.T
    scorer.scaler.fit_columns(map(torch.from_numpy, (*of_states, *offers.features.T)))
    if scorer.coral is not None:
        low, high = options["support"] or _span_of_returns(log, scorer.horizon, options["discount"])
        scorer.coral.span(low, high)
        if not scorer.coral.is_ordered():
            raise InputError(
                f"The decoder cannot span {low:g} to {high:g}. Set options.support to [low, high]."
            )
    scorer.place_on(options["device"])
    if model:

        def twin() -> Scorer:
            (made := scorer_of(config, model)).place_on(options["device"])
            return made

        given = make_savable(
            scorer,
            twin,
            lambda own: _probe(own, offers),
            config["network"],
            pretrained=bool(options["inputs"]),
        )
        if given:
            config["pretrained"] = given
    return scorer, config


def _config(log: Log, options: Options) -> Config:
    """A key that is not needed is left out, so that a donor need not have it."""
    contract = log.offers.contract
    network = options["model"] or options["network"] or ("towers" if contract.state_names else "mlp")
    if network in ("mlp", "towers"):
        contract = contract.without_arrays()
        if not contract.candidate_names:
            raise InputError(
                "The candidates have no features, so only a model of your own can tell them apart."
            )
    config: Config = {
        "scorer": {
            "hidden": options["hidden"],
            "horizon": options["lookahead"] or options["horizon"],
            "context": options["context"],
            "features": len(contract.names),
            "feasibility": options["feasibility"] > 0,
            "bins": options["bins"] if options["decoder"] == "coral" else None,
        },
        "discount": options["discount"],
        "contract": _stored(contract),
        "support": options["support"],
    }
    if options["lookahead"]:
        config["horizon"] = options["horizon"]
    if (constraint := options["constraint"]) is None:
        constraint = _USUAL_CONSTRAINT if log.has_untried else 0.0
    if constraint or options["off_policy"]:
        config["constraint"] = constraint
    if network != "mlp":
        config["network"] = network
    if options["model"]:
        config["model_options"] = options["model_options"]
    if contract.state_arrays or contract.candidate_arrays:
        config["states_at_once"] = options["batch_size"]
    return config


def _stored(contract: Contract) -> StoredContract:
    stored: StoredContract = {
        "names": contract.names,
        "version": contract.version,
        "privileged": contract.privileged,
    }
    if contract.state_names:
        stored["state_names"] = contract.state_names
    if contract.state_arrays or contract.candidate_arrays:
        stored["state_arrays"], stored["candidate_arrays"] = contract.state_arrays, contract.candidate_arrays
    return stored


def _probe(scorer: Scorer, offers: Offers) -> torch.Tensor:
    prepared = scorer.prepare(offers)
    rows = prepared.rows[: offers.count[offers.count > 0][:_PROBED].sum()]
    if scorer.behaviour is not None:
        scorer.inclination(prepared.reader, rows)  # a lazy layer takes its shape
    value: torch.Tensor = scorer(prepared.reader, rows, torch.ones_like(rows)).value
    return value


def _span_of_returns(log: Log, horizon: int, discount: float) -> tuple[float, float]:
    """The least and the greatest return that the logged steps can be chained into."""
    ends = []
    for sign in (-1, 1):
        first = log.offers.best(np.where(log.labelled, sign * log.rewards, -np.inf))
        np.maximum.at(first, log.steps["state"][log.rewarded], sign * log.steps["reward"][log.rewarded])
        best = first
        for _ in range(horizon - 1):
            returns = sign * log.backed_up(np.where(np.isfinite(best), sign * best, 0), discount)
            best = first.copy()
            np.maximum.at(best, log.steps["state"][log.admitted], returns[log.admitted])
        ends.append(sign * float(best.max()))
    low, high = rounded_outward(ends[0], ends[1], 256)
    return float(low), float(high)
