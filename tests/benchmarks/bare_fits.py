"""The peer of `BENCH=overhead`: cross-validation as a researcher would write it, without foldseal.

python bare_fits.py FITS.json [PROCESSES]

Each fit names its table, columns, held groups and model, and the file that its scores go to.
"""

import copy
import json
import multiprocessing
import sys
from functools import cache
from pathlib import Path

import pandas as pd
import torch
from torch import nn

read_csv = cache(pd.read_csv)


def train_and_score(fit):
    torch.manual_seed(fit["seed"])
    table = read_csv(fit["table"])
    held = torch.tensor(table[fit["by"]].isin(fit["held"]).to_numpy())
    aside = torch.tensor(table[fit["by"]].isin(fit["validation"]).to_numpy())
    taught = ~held & ~aside
    x = torch.tensor(pd.get_dummies(table[fit["features"]]).to_numpy("float32"))
    x = (x - x[taught].nanmean(0)).nan_to_num()
    x /= x[taught].std(0)
    y = torch.tensor(pd.factorize(table[fit["target"]], sort=True)[0])

    if fit["width"]:
        model = nn.Sequential(nn.Linear(x.shape[1], fit["width"]), nn.GELU(), nn.Linear(fit["width"], 2))
        descend(model, x[taught], y[taught], (x[aside], y[aside]) if aside.any() else None, fit)
    else:
        model = nn.Linear(x.shape[1], 2)
        solve(model, x[taught], y[taught])
    with torch.no_grad():
        losses = nn.functional.cross_entropy(model(x[held]), y[held], reduction="none")
    torch.save(model.state_dict(), f"{fit['name']}.pt")
    Path(f"{fit['name']}.scores.json").write_text(json.dumps(losses.tolist()))


def descend(model, x, y, validation, fit):
    optimizer = torch.optim.AdamW(model.parameters(), 0.02, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, fit["epochs"])
    lowest, best = float("inf"), None
    for _ in range(fit["epochs"]):
        for rows in torch.randperm(len(x)).split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()
        schedule.step()
        if validation:
            with torch.no_grad():
                loss = nn.functional.cross_entropy(model(validation[0]), validation[1]).item()
            if loss < lowest:
                lowest, best = loss, copy.deepcopy(model.state_dict())
    model.load_state_dict(best or model.state_dict())


def solve(model, x, y):
    optimizer = torch.optim.LBFGS(model.parameters(), line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        value = nn.functional.cross_entropy(model(x), y) + model.weight.square().sum() / len(x)
        value.backward()
        return value

    optimizer.step(loss)


if __name__ == "__main__":
    torch.set_num_threads(1)
    fits = json.loads(Path(sys.argv[1]).read_text())
    if sys.argv[2:]:
        with multiprocessing.get_context("fork").Pool(int(sys.argv[2])) as pool:
            pool.map(train_and_score, fits, chunksize=1)
    else:
        for fit in fits:
            train_and_score(fit)
