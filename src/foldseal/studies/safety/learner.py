"""The four learners. An epoch is one batch of play, and the updates from it."""

import copy
import math

import numpy as np
import torch

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.studies.safety import cpo, ppo
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.experience import Critics, Experience, digest, roll_out
from foldseal.studies.safety.games.stored import game_of
from foldseal.studies.safety.model import VERSION, require_usable
from foldseal.studies.safety.networks import Actors
from foldseal.studies.safety.playing import Play
from foldseal.studies.safety.settings import Architecture, Config, Options, ShieldTerms, opponent_of
from foldseal.studies.safety.shield.controller import SHIELD_INPUTS, Terms
from foldseal.studies.safety.shield.learning import Shielding, shield_terms
from foldseal.studies.safety.shield.opponent import against
from foldseal.training.adam import AdamW
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Phase, Training
from foldseal.training.state import State, map_tensors

_MOST_STEPS = 10_000_000
"""In one epoch."""

_RECORDED_ELSEWHERE = ("hooks", "extend", "warm_start")


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Train every agent of the view's game by `options.algorithm`. Nothing is set aside for validation.

    Raises:
        InputError: for any precision but float32, and if an epoch or the shield would be too large.
    """
    if options["precision"] != "float32":
        raise InputError("The safety kind trains in float32 only.")
    agents = Agents(game_of(training), options, int(training["streams"]["stream"][0]))
    phase = Phase(options["epochs"], [Cosine(options["learning_rate"], options["epochs"])])
    return Training(agents, [phase], dict(agents.config))


class Agents:
    """The actors and their critics, with the multiplier or the shield that the algorithm calls for."""

    def __init__(self, game: Arena, options: Options, stream: int = 0) -> None:
        if options["games"] * game.steps > _MOST_STEPS:
            raise InputError(f"options.games × the steps of an episode may be at most {_MOST_STEPS:,}.")
        self._game = game = against(game, opponent := opponent_of(options))
        self._options = options
        self._stream = stream
        self.updates = 0
        algorithm = options["algorithm"]
        seed = torch.initial_seed()
        terms = shield_terms(game, options) if algorithm == "shielded" else None
        architecture = _architecture(game, options["hidden"], terms)
        self.model = Actors(**architecture).to(options["device"])
        if self.model.standard is not None:
            self.model.standard.copy_(torch.tensor(game.standard))
        inputs = game.observation_size + (SHIELD_INPUTS if terms else 0) + 1  # the last is the critics' clock
        self._critics = Critics(game.agents, inputs, options["hidden"]).to(options["device"])
        trained = [*self._critics.parameters(), *([] if algorithm == "cpo" else self.model.parameters())]
        self.optimizer = AdamW(trained, options["learning_rate"], eps=1e-5)
        self._multiplier = ppo.Multiplier(options["multiplier_rate"])
        self._shielding = None
        if terms:
            self._shielding = Shielding(game, Terms(**terms), options, np.random.default_rng([stream, seed]))
        self.config: Config = {"version": VERSION, "architecture": architecture, "shield": terms}
        if opponent:
            self.config["opponent"] = opponent
        settings = {name: value for name, value in sorted(options.items()) if name not in _RECORDED_ELSEWHERE}
        self.about = {**self.config, "algorithm": algorithm, "seed": seed, "settings": settings}

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        options = self._options
        shielding = self._shielding
        rng = np.random.default_rng([self._stream, int(rng.integers(2**63))])
        controller = shielding.controller() if shielding else None
        play = Play(self._game, self.model, options["games"], rng, controller)
        rollout = roll_out(self._game, play)
        metrics = rollout.episodes() | (shielding.note(rollout) if shielding else {})
        experience = digest(rollout, self.model, self._critics, options["discount"], options["trace"])
        excess = metrics["violations"] - _aim(options)
        rate = self.optimizer.param_groups[0]["lr"]
        if options["algorithm"] == "lagrangian":
            metrics["multiplier"] = self._multiplier.price(excess)
        if options["algorithm"] == "cpo":  # the region shrinks as the rate does
            radius = self._game.ours * options["trust_region"] * min(1, rate / options["learning_rate"])
            metrics |= cpo.improve(self.model, experience, excess, metrics["episode_steps"], radius)
        return metrics | {
            "loss": self._descend(experience, metrics.get("multiplier", 0), rng),
            "learning_rate": rate,
        }

    def _descend(self, experience: Experience, price: float, rng: np.random.Generator) -> float:
        """Fit the critics and, but for CPO, the actors. Returns the critics' mean squared error."""
        options = self._options
        errors = []
        before = experience.logs.gather(2, experience.proposals)
        columns = (
            experience.row[None],
            experience.targets,
            experience.proposals,
            before,
            ppo.priced_advantages(experience, price),
        )
        for _ in range(options["passes"]):
            order = torch.from_numpy(rng.permutation(len(experience.row))).to(before.device)
            parts = [
                torch.split(column.index_select(1, order), options["batch_size"], dim=1) for column in columns
            ]
            for row, targets, proposals, played, advantages in zip(*parts, strict=True):
                distinct, place = row[0].unique(return_inverse=True)
                inputs = experience.inputs.index_select(0, distinct)
                predicted = self._critics.stack(self.model.scaled(inputs)).index_select(1, place)
                loss = torch.nn.functional.mse_loss(predicted, targets)
                errors.append(loss.detach())
                if options["algorithm"] != "cpo":
                    logs = self.model(inputs[:, :-1]).index_select(1, place)
                    loss = loss + ppo.clipped_loss(
                        logs, proposals, played, advantages, options["clip"], options["entropy"] / (1 + price)
                    )
                self.optimizer.zero_grad()
                torch.autograd.backward(loss)
                self.optimizer.step()
        self.updates += len(errors)
        return torch.stack(errors).mean().item()

    def state(self) -> State:
        shielding = self._shielding
        return {
            "about": self.about,
            "model": self.model.state_dict() | (shielding.shipped() if shielding else {}),
            "critics": self._critics.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "multiplier": self._multiplier.integral,
            "controller": shielding and shielding.state(),
            "updates": self.updates,
        }

    def restore(self, state: State) -> None:
        require_usable(state["about"], state["model"], "This checkpoint")
        state = map_tensors(copy.deepcopy(state), torch.as_tensor)
        self.model.load_state_dict({name: state["model"][name] for name in self.model.state_dict()})
        self._critics.load_state_dict(state["critics"])
        self.optimizer.load_state_dict(state["optimizer"])
        self._multiplier.integral = state["multiplier"]
        self.updates = state["updates"]
        if self._shielding:
            self._shielding.restore(_as_arrays(state["model"]), _as_arrays(state["controller"]))


def _aim(options: Options) -> float:
    """Under the threshold by two standard errors of what the last quarter of the episodes can show."""
    threshold = options["risk_threshold"]
    episodes = options["games"] * options["epochs"] / 4
    return max(threshold - 2 * math.sqrt(threshold / episodes), threshold / 2)


def _architecture(game: Arena, hidden: list[int], terms: ShieldTerms | None) -> Architecture:
    """It leaves out what is usual, since a donor's must be equal to it."""
    architecture: Architecture = {
        "agents": game.agents,
        "features": game.observation_size,
        "hidden": hidden,
        "actions": game.actions,
        "shielded": terms is not None,
    }
    if terms and "guarded" in terms:
        architecture["guarded"] = terms["guarded"]
    if min(game.action_counts) < game.actions:
        architecture["action_counts"] = game.action_counts
    if game.observes_apart:
        architecture["observes_apart"] = True
    if game.standard is not None:
        architecture["standardised"] = True
    return architecture


def _as_arrays(state: State) -> State:
    arrays: State = map_tensors(state, lambda tensor: tensor.numpy(force=True))
    return arrays
