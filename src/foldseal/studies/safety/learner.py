"""The four learners. An epoch is one batch of play, and the updates from it."""

import copy
from dataclasses import asdict

import numpy as np
import torch

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.studies.safety import cpo, ppo
from foldseal.studies.safety.experience import Critics, Experience, digest, roll_out
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.games.stored import game_of
from foldseal.studies.safety.model import VERSION, require_usable
from foldseal.studies.safety.networks import Actors
from foldseal.studies.safety.playing import Play
from foldseal.studies.safety.shield.controller import SHIELD_INPUTS
from foldseal.studies.safety.shield.learning import Shielding
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Phase, Training
from foldseal.training.state import State, map_tensors

_MOST_STEPS = 10_000_000
"""In one epoch."""

_RECORDED_ELSEWHERE = ("hooks", "extend", "warm_start")


def learner(training: Dataset, validation: Dataset | None, options: Json) -> Training:
    if options["precision"] != "float32":
        raise InputError("The safety kind trains in float32 only.")
    agents = Agents(game_of(training), options, int(training["streams"]["stream"][0]))
    return Training(
        agents,
        [Phase(options["epochs"], [Cosine(options["learning_rate"], options["epochs"])])],
        {
            name: agents.about[name] for name in ("version", "architecture", "shield")
        },  # what a donor must share
    )


class Agents:
    def __init__(self, game: Game, options: Json, stream: int = 0) -> None:
        if options["games"] * game.steps > _MOST_STEPS:
            raise InputError(f"options.games × the steps of an episode may be at most {_MOST_STEPS:,}.")
        self._game, self._options, self._stream = game, options, stream
        algorithm, seed, self.updates = options["algorithm"], torch.initial_seed(), 0
        shielded, features = algorithm == "shielded", game.observation_size
        architecture = {
            "agents": game.agents,
            "features": features,
            "hidden": options["hidden"],
            "actions": game.actions,
            "shielded": shielded,
        }
        self.model = Actors(**architecture).to(options["device"])
        self._critics = Critics(game.agents, features + SHIELD_INPUTS * shielded + 1, options["hidden"]).to(
            options["device"]
        )
        trained = [*self._critics.parameters(), *([] if algorithm == "cpo" else self.model.parameters())]
        self.optimizer = torch.optim.Adam(trained, options["learning_rate"], eps=1e-5, fused=True)
        self._multiplier = ppo.Multiplier(options["multiplier_rate"])
        self._shielding = (
            Shielding(game, options, np.random.default_rng([stream, seed])) if shielded else None
        )
        self.about = {
            "version": VERSION,
            "algorithm": algorithm,
            "seed": seed,
            "settings": {name: options[name] for name in sorted(options) if name not in _RECORDED_ELSEWHERE},
            "architecture": architecture,
            "shield": self._shielding and asdict(self._shielding.terms),
        }

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        options, shielding = self._options, self._shielding
        rng = np.random.default_rng([self._stream, int(rng.integers(2**63))])
        play = Play(
            self._game, self.model, options["games"], rng, shielding.controller() if shielding else None
        )
        rollout = roll_out(self._game, play)
        metrics = rollout.episodes() | (shielding.note(rollout) if shielding else {})
        experience = digest(rollout, self.model, self._critics, options["discount"], options["trace"])
        excess, rate = metrics["violations"] - options["risk_threshold"], self.optimizer.param_groups[0]["lr"]
        if options["algorithm"] == "lagrangian":
            metrics["multiplier"] = self._multiplier.price(excess)
        if options["algorithm"] == "cpo":  # the region shrinks as the rate does
            radius = self._game.agents * options["trust_region"] * min(1, rate / options["learning_rate"])
            metrics |= cpo.improve(self.model, experience, excess, metrics["episode_steps"], radius)
        return metrics | {
            "loss": self._descend(experience, metrics.get("multiplier", 0), rng),
            "learning_rate": rate,
        }

    def _descend(self, experience: Experience, price: float, rng: np.random.Generator) -> float:
        """Fit the critics and, but for CPO, the actors. Returns the critics' mean squared error."""
        options, errors = self._options, []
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
                torch.split(each.index_select(1, order), options["batch_size"], dim=1) for each in columns
            ]
            for row, targets, proposals, played, advantages in zip(*parts, strict=True):
                distinct, place = row[0].unique(return_inverse=True)
                inputs = experience.inputs.index_select(0, distinct)
                loss = torch.nn.functional.mse_loss(
                    self._critics.stack(inputs).index_select(1, place), targets
                )
                errors.append(loss.detach())
                if options["algorithm"] != "cpo":
                    logs = self.model(inputs[:, :-1]).index_select(1, place)
                    loss = loss + ppo.clipped_loss(
                        logs, proposals, played, advantages, options["clip"], options["entropy"]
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
        self._multiplier.integral, self.updates = state["multiplier"], state["updates"]
        if self._shielding:
            self._shielding.restore(
                *(
                    map_tensors(state[name], lambda each: each.numpy(force=True))
                    for name in ("model", "controller")
                )
            )
