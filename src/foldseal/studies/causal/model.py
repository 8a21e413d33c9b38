"""The nodes of a DAG as one torch module."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.studies.causal.dag import SETTINGS, parents, resolve_dag
from foldseal.studies.causal.fitted import Fitted
from foldseal.studies.causal.node import Node
from foldseal.studies.causal.terms import Builder
from foldseal.studies.causal.values import Values
from foldseal.study.settings import closed, resolve


class Model(nn.Module):
    calibrated: Tensor

    def __init__(self, dag: Any, **settings: Any) -> None:
        super().__init__()
        self.dag, self.settings = resolve_dag(dag), resolve(closed(SETTINGS), settings)
        self.levels = {name: node["levels"] for name, node in self.dag.items()}
        builder = Builder(self.levels, *(self.settings[name] for name in ("init", "activation", "inputs")))
        self.nodes = {name: Node(name, node, builder) for name, node in self.dag.items()}
        self.chain = nn.ModuleList(self.nodes.values())  # a ModuleDict would refuse a name with a dot
        self.register_buffer("calibrated", torch.tensor(False))

    @property
    def config(self) -> Json:
        return {"dag": self.dag} | self.settings

    def calibrate_on(self, values: Values, marginal_init: bool = True) -> None:
        if self.calibrated:
            return
        for trial in (copy.deepcopy(self.nodes), self.nodes):  # a refusal must leave nothing half set
            for node in trial.values():
                node.calibrate(values, self.settings["domain"], marginal_init)
        self.calibrated.fill_(True)

    def mechanisms(self) -> dict[str, Fitted]:
        """A copy of the nodes as they now are."""
        if not self.calibrated:
            raise InputError("This flow has seen no data. Call fit or calibrate first.")
        found: dict[str, Fitted] = {}
        for name, node in self.nodes.items():
            found[name] = Fitted.of(node, parents(self.dag[name]), self.levels[name], found)
        return found
