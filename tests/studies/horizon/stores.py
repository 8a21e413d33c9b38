"""Rollout stores of small deterministic trees, written with pyarrow and h5py alone."""

import itertools

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

NAMES = ["gain", "cost"]


def logged(scene, chains=6, steps=3):
    """Rows of states and of candidates. A reward is gain − cost, and the costliest candidate is illegal."""
    rng = np.random.default_rng(list(scene.encode()))
    states, candidates = [], []
    for chain, steps_left in itertools.product(range(chains), range(steps, 0, -1)):
        gain, cost = rng.uniform(0, 0.5, (2, rng.integers(3, 6))).astype("f4").tolist()
        legal, key = np.array(cost) < max(cost), {"scene": scene, "state": f"{chain}-{steps_left}"}
        successor = f"{chain}-{steps_left - 1}" if steps_left > 1 else None
        choice = {"chosen": int(rng.choice(np.flatnonzero(legal))), "successor": successor, "terminal": False}
        states.append(key | {"steps_left": steps_left} | choice)
        candidates += [
            key | {"legal": bool(allowed), "reward": up - down if allowed else None, "gain": up, "cost": down}
            for allowed, up, down in zip(legal, gain, cost, strict=True)
        ]
    return states, candidates


def write(root, states, candidates, names=NAMES, **attributes):
    root.mkdir(parents=True, exist_ok=True)
    table = pa.Table.from_pylist(candidates)
    pq.write_table(pa.Table.from_pylist(states), root / "states.parquet")
    pq.write_table(table.drop_columns(NAMES), root / "candidates.parquet")
    with h5py.File(root / "features.h5", "w") as file:
        file["features"] = np.column_stack([table[name] for name in names])
        file["features"].attrs.update({"names": names, "version": "v1"} | attributes)
    return root


def of_scenes(*scenes, **sizes):
    states, candidates = zip(*(logged(scene, **sizes) for scene in scenes), strict=True)
    return list(itertools.chain(*states)), list(itertools.chain(*candidates))
