"""The exact chance of survival under the policies that the study learned, from the model of the patients."""

from pathlib import Path

import numpy as np
import patients

import foldseal
from foldseal.reachability import Graph, reach
from foldseal.studies.horizon.offers import Offers

STATES, ACTIONS, _ = patients.TRANSITIONS.shape
_EDGES = np.nonzero(patients.TRANSITIONS)
GRAPH = Graph.from_edges(STATES, ACTIONS, *_EDGES, patients.TRANSITIONS[_EDGES])


def survival(policy):
    """`policy` is (steps, states, actions). Entry k − 1 has the chance of each action with k steps left."""
    return reach(GRAPH, np.arange(STATES) == patients.SURVIVAL, patients.START, policy).lower[-1]


def policy_of(scorer):
    offers = Offers(
        scorer.contract,
        features=np.tile(patients.TREATMENTS, (STATES, 1)),
        count=np.full(STATES, ACTIONS),
        legal=np.ones(STATES * ACTIONS, dtype=bool),
        state_features=patients.MEASUREMENTS.astype(np.float32),
    )
    values = np.array([scorer.rate(offers, steps_left) for steps_left in scorer.horizons])
    return np.eye(ACTIONS)[values.reshape(-1, STATES, ACTIONS).argmax(axis=2)]


if __name__ == "__main__":
    results = Path(__file__).with_name("results") / "sepsis"
    policies = [policy_of(foldseal.load(results, fold=fold)) for fold in range(5)]
    print(f"The folds' policies, on average: {np.mean(list(map(survival, policies))):.3f}")
