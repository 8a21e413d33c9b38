"""A corridor of cells whose values are known exactly, and stores of its episodes.

The actions are left, stay and right. Each works four times in five, and otherwise the agent stays. The reward
rises along the corridor, and the logging policy leans to the left, so a good policy lives where that
seldom goes.
"""

import h5py
import numpy as np
import pandas as pd

CELLS = 6
LEADS = np.clip(np.arange(CELLS)[:, None] + [-1, 0, 1], 0, CELLS - 1)
MOVES = 0.8 * np.eye(CELLS)[LEADS] + 0.2 * np.eye(CELLS)[:, None]
REWARDS = (np.arange(CELLS)[:, None] / (CELLS - 1)) ** 2 - [0, 0, 0.1]
START = np.array([0.5, 0.5, 0, 0, 0, 0])
LEANING = np.linspace([0.4, 0.3, 0.3], [0.3, 0.3, 0.4], CELLS)
END = 0.1
"""The chance that a step ends the episode."""

ACTIONS = ["left", "stay", "right"]


def exact(policy, discount=1.0):
    """`policy` is (steps, cells, actions). Entry k − 1 acts with k steps left."""
    values = np.zeros(CELLS)
    for chances in policy:
        values = (chances * (REWARDS + discount * (1 - END) * MOVES @ values)).sum(axis=1)
    return START @ values


def episodes(count, length, seed, logging=LEANING):
    rng = np.random.default_rng(seed)

    def draw(chances):
        return (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)

    scene, cell, rounds = np.arange(count), rng.choice(CELLS, count, p=START), []
    for state in range(length):
        chosen, terminal = draw(logging[cell]), rng.random(len(cell)) < END
        columns = {"scene": scene, "state": state, "cell": cell, "chosen": chosen, "terminal": terminal}
        columns["successor"] = np.where(terminal | (state == length - 1), -1, state + 1)
        columns["steps_left"], columns["propensity"] = length - state, logging[cell, chosen]
        rounds.append(
            pd.DataFrame(columns | {"reward": REWARDS[cell, chosen] + rng.normal(0, 0.3, len(cell))})
        )
        scene, cell = scene[~terminal], draw(MOVES[cell, chosen])[~terminal]
    return pd.concat(rounds).sort_values(["scene", "state"], ignore_index=True)


def write(root, steps):
    root.mkdir(parents=True, exist_ok=True)
    steps = steps.reset_index(drop=True)
    steps.drop(columns=["cell", "reward"]).to_parquet(root / "states.parquet")
    rewards = np.where(
        steps.chosen.to_numpy()[:, None] == np.arange(3), steps.reward.to_numpy()[:, None], np.nan
    )
    candidates = steps.loc[steps.index.repeat(3), ["scene", "state"]].assign(
        legal=True, reward=rewards.ravel()
    )
    candidates.to_parquet(root / "candidates.parquet", index=False)
    with h5py.File(root / "features.h5", "w") as file:
        file["state_features"] = steps[["cell"]].to_numpy()
        file["state_features"].attrs["names"] = ["cell"]
        file["features"] = np.tile(np.eye(3), (len(steps), 1))
        file["features"].attrs["names"] = ACTIONS
    return root


def policy_of(scorer):
    actions = dict(zip(ACTIONS, np.eye(3), strict=True))
    choices = [
        [scorer.choose(actions | {"cell": cell}, [True] * 3, left).best for cell in range(CELLS)]
        for left in scorer.horizons
    ]
    return np.eye(3)[choices]
