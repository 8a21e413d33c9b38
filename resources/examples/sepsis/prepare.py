"""Write the folder `logs`: the stays of 10,000 simulated patients, treated as the clinicians would."""

import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import patients


def stays(count, seed):
    """One row for each treatment. Survival is rewarded with 1, and all else with 0."""
    rng = np.random.default_rng(seed)

    def draw(chances):
        return (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)

    patient, condition = np.arange(count), rng.choice(len(patients.START), count, p=patients.START)
    rounds = []
    while len(patient):
        chosen = draw(patients.CLINICIANS[condition])
        outcome = draw(patients.TRANSITIONS[condition, chosen])
        columns = {"scene": patient, "state": len(rounds), "condition": condition, "chosen": chosen}
        rounds.append(pd.DataFrame(columns | {"outcome": outcome}))
        patient, condition = patient[outcome < patients.DEATH], outcome[outcome < patients.DEATH]
    return pd.concat(rounds).sort_values(["scene", "state"], ignore_index=True)


def write(folder, steps):
    """As a rollout store. Like a hospital's own records, it has no propensities."""
    terminal = steps.outcome >= patients.DEATH
    states = steps[["scene", "state", "chosen"]].assign(
        successor=np.where(terminal, -1, steps.state + 1), terminal=terminal
    )
    offered = len(patients.TREATMENTS)
    rewards = np.full((len(steps), offered), np.nan)
    rewards[steps.index, steps.chosen] = steps.outcome == patients.SURVIVAL
    candidates = states.loc[states.index.repeat(offered), ["scene", "state"]]

    folder.mkdir(exist_ok=True)
    states.to_parquet(folder / "states.parquet")
    candidates.assign(legal=True, reward=rewards.ravel()).to_parquet(
        folder / "candidates.parquet", index=False
    )
    with h5py.File(folder / "features.h5", "w") as file:
        file["state_features"] = patients.MEASUREMENTS[steps.condition].astype(np.float32)
        file["state_features"].attrs["names"] = patients.MEASUREMENT_NAMES
        file["features"] = np.tile(patients.TREATMENTS.astype(bool), (len(steps), 1))
        file["features"].attrs["names"] = patients.TREATMENT_NAMES


if __name__ == "__main__":
    write(Path(__file__).with_name("logs"), stays(10_000, seed=int(sys.argv[1]) if sys.argv[1:] else 0))
