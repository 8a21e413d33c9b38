"""The nodes of a DAG as one torch module."""

import copy
from collections.abc import Collection
from typing import Unpack

import torch
from torch import Tensor, nn

from foldseal.errors import InputError
from foldseal.studies.causal.dag import (
    Dag,
    Declaration,
    FlowSettings,
    parents,
    resolve_dag,
    resolve_settings,
)
from foldseal.studies.causal.fitted import Fitted
from foldseal.studies.causal.node import Node
from foldseal.studies.causal.terms import Builder
from foldseal.studies.causal.values import Values
from foldseal.studies.causal.variables import variables_of


class Config(FlowSettings):
    """What rebuilds a model, beside its tensors."""

    dag: Dag


class Model(nn.Module):
    calibrated: Tensor

    def __init__(self, dag: Declaration, **settings: Unpack[FlowSettings]) -> None:
        super().__init__()
        self.dag = resolve_dag(dag)
        self.settings = resolve_settings(settings)
        self.variables = variables_of(self.dag)
        builder = Builder(
            self.variables, self.settings["init"], self.settings["activation"], self.settings["inputs"]
        )
        self.nodes = {name: Node(name, node, builder) for name, node in self.dag.items()}
        self.learning = list(self.nodes.values())
        """The nodes that a fit changes. A model that serves one purpose may need only some."""
        self.chain = nn.ModuleList(self.nodes.values())  # a ModuleDict would refuse a name with a dot
        self.register_buffer("calibrated", torch.tensor(False))

    @property
    def config(self) -> Config:
        return {"dag": self.dag, **self.settings}

    def learn_only(self, names: Collection[str]) -> None:
        self.learning = [node for node in self.nodes.values() if node.name in names]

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
            found[name] = Fitted.of(node, parents(self.dag[name]), found)
        return found
