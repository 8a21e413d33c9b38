"""What a sealed run costs, beside the same fits in a bare script, under DVC and under plain Snakemake."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from ruamel.yaml import YAML

from tests.benchmarks import bare_fits
from tests.benchmarks.measure import Cost, against, cost, race
from tests.benchmarks.pipeline import plain_twin
from tests.project import BIN, REPOSITORY, Project

RUN = [BIN / "foldseal", "run", "study.yaml", "--cores", "2"]
BARE = [sys.executable, bare_fits.__file__]

PLAIN = """
FITS = glob_wildcards("{fit}.fit.json").fit

rule all:
    input: expand("{fit}.scores.json", fit=FITS)

rule train_and_score:
    input: "{fit}.fit.json", "rows.csv"
    output: "{fit}.scores.json", "{fit}.pt"
    shell: "COMMAND {input[0]}"
"""


def cold(folder):
    for name in ("results", ".foldseal", ".snakemake"):
        shutil.rmtree(folder / name, ignore_errors=True)
    return cost(RUN, folder)


def same_fits(folder):
    """Those of the finished study there, for the bare script: the same folds, models and epochs."""
    study = YAML(typ="safe").load(folder / "study.yaml")
    results = folder / "results" / study["name"]
    folds = pd.read_parquet(results / "dataset/folds.parquet")
    fits = []
    for path in sorted(results.glob("fits/*/*/*/history.json")):
        arm, view, seed = path.parts[-4:-1]
        history = json.loads(path.read_text())
        fits.append(
            {
                "name": f"{arm}-{view}-{seed}",
                "table": study["source"]["path"],
                "by": study["split"]["by"],
                "target": study["options"]["target"],
                "features": study["options"]["features"],
                "held": folds.unit[folds.fold == int(view.removeprefix("fold-"))].tolist(),
                "validation": history["validation_units"],
                "width": study["arms"][arm].get("model_options", {}).get("width"),
                "epochs": len(history["epochs"]),
                "seed": int(seed.removeprefix("seed-")),
            }
        )
    (folder / "fits.json").write_text(json.dumps(fits))
    return fits


def against_the_script(folder, *processes, rounds):
    taken = []
    for _ in range(rounds):
        ours = cold(folder)
        same_fits(folder)
        taken.append((ours, cost([*BARE, "fits.json", *processes], folder)))
    medians = (Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*taken, strict=True))
    return against(*medians, f"the bare script{' on two processes' if processes else ''}")


def two_arms(folder, seconds, seeds=1):
    """Ten folds of a network of the user's, with the epochs that take the bare script so many `seconds`."""
    rng = np.random.default_rng(0)
    features = [f"x{column}" for column in range(10)]
    table = pd.DataFrame(rng.normal(size=(2000, 10)).round(4), columns=features)
    table["y"] = np.where(table.x0 * table.x1 + rng.normal(size=2000) > 0, "yes", "no")
    table["site"] = [f"s{row % 100}" for row in range(2000)]
    table.to_csv(folder / "rows.csv", index=False)
    shutil.copy(REPOSITORY / "resources/template/model.py", folder)

    trial = {"name": str(folder / "trial"), "table": str(folder / "rows.csv"), "by": "site", "target": "y"}
    trial |= {"features": features, "held": [f"s{site}" for site in range(10)], "validation": []}
    trial |= {"width": 32, "epochs": 30, "seed": 0}
    torch.set_num_threads(1)
    bare_fits.train_and_score(trial)
    started = time.perf_counter()
    bare_fits.train_and_score(trial)
    epochs = round(seconds * 30 / (time.perf_counter() - started))

    options = {"problem": "classification", "target": "y", "features": features, "model": "model:Net"}
    study = {
        "name": "tiny",
        "kind": "table",
        "source": {"path": "rows.csv"},
        "split": {"by": "site", "folds": 10},
        "seeds": list(range(seeds)),
        "options": options | {"epochs": epochs, "batch_size": 32, "select": "last"},
        "arms": {"first": {"model_options": {"width": 32}}, "second": {"model_options": {"width": 24}}},
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    return Project(folder)


def init_study(folder):
    subprocess.run([BIN / "foldseal", "init", folder / "first"], check=True, capture_output=True)
    yield f"the init study: {against_the_script(folder / 'first', rounds=5)}"


def short_fits(folder):
    two_arms(folder, 0.5)
    yield f"20 fits of half a second: {against_the_script(folder, rounds=3)}"


def long_fits(folder):
    two_arms(folder, 2, seeds=5)
    yield f"100 fits of two seconds: {against_the_script(folder, '2', rounds=1)}"


def against_pipelines(folder):
    """DVC is installed into a temporary environment, and runs its stages one after another."""
    project = two_arms(folder, 0.5)
    subprocess.run([sys.executable, "-m", "venv", folder / "dvc"], check=True)
    subprocess.run([folder / "dvc/bin/pip", "install", "--quiet", "dvc"], check=True, capture_output=True)
    dvc = ["env", "DVC_NO_ANALYTICS=1", folder / "dvc/bin/dvc"]
    peers = {"DVC": [*dvc, "repro"], "plain Snakemake": [BIN / "snakemake", "--cores", "2"]}
    command = " ".join(BARE)
    for peer in peers:
        (folder / peer).mkdir()
        shutil.copy(folder / "rows.csv", folder / peer)
    for arguments in (["init", "--no-scm"], ["config", "core.check_update", "false"]):
        subprocess.run([*dvc, *arguments], cwd=folder / "DVC", check=True, capture_output=True)
    (folder / "plain Snakemake/Snakefile").write_text(PLAIN.replace("COMMAND", command))

    for work in ("cold", "after editing one of two arms"):
        ours = cost(RUN, folder).seconds
        stages = {}
        for fit in same_fits(folder):
            name, text = fit["name"], json.dumps([fit])
            outputs = [f"{name}.scores.json", f"{name}.pt"]
            inputs = [f"{name}.fit.json", "rows.csv"]
            stages[name] = {"cmd": f"{command} {inputs[0]}", "deps": inputs, "outs": outputs}
            for path in (Path(folder, peer, inputs[0]) for peer in peers):
                if not path.exists() or path.read_text() != text:
                    path.write_text(text)
        (folder / "DVC/dvc.yaml").write_text(json.dumps({"stages": stages}))
        theirs = {peer: cost(command, folder / peer).seconds for peer, command in peers.items()}
        listed = " and ".join(f"{seconds:.1f} s for {peer}" for peer, seconds in theirs.items())
        speed = min(theirs.values()) / ours
        yield f"the 20 fits, {work}: {ours:.1f} s against {listed}: {speed:.2f}× as fast"
        project.change(arms={"second": {"model_options": {"width": 40}}})


def leave_one_out(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 5)).round(4), columns=list("abcde"))
    table.assign(y=table.a - table.b + rng.normal(size=200)).to_csv(folder / "rows.csv", index=False)
    study = {"name": "tiny", "kind": "table", "source": {"path": "rows.csv"}}
    study |= {
        "split": {"by": "row", "folds": 200},
        "options": {"target": "y", "features": "all", "hidden": []},
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    yield f"leave-one-out on 200 rows: {cold(folder).seconds / 200:.3f} s a fold"


def nothing_to_do(folder):
    project = Project(folder)
    shutil.copy(REPOSITORY / "config/studies/frozenlake.yaml", project.study_file)
    cost(*(ours := (project.snakemake_command(), folder)))
    time.sleep(2)
    yield f"nothing to do: {against(*race(ours, plain_twin(project, folder / 'plain')), 'plain Snakemake')}"


MEASURES = {
    "init": init_study,
    "short": short_fits,
    "long": long_fits,
    "pipelines": against_pipelines,
    "each": leave_one_out,
    "idle": nothing_to_do,
}


def everything(folder):
    for name, measure in MEASURES.items():
        (folder / name).mkdir()
        yield from measure(folder / name)
