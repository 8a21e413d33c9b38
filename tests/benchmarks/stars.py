"""The PSF model against its simulation's truth, and against photutils in speed."""

import json
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from astropy.table import Table
from msgspec import structs
from photutils.psf import ImagePSF, PSFPhotometry, SourceGrouper

from foldseal.data.division import dependence, divide
from foldseal.data.masks import held_view, training_view
from foldseal.data.sources import sources
from foldseal.format.comparisons import Intervals
from foldseal.format.tables import stack
from foldseal.provenance.importing import resolve
from foldseal.statistics import notation
from foldseal.statistics.scores import Scores
from foldseal.studies.psf.crowd import Crowd
from foldseal.studies.psf.learner import learner
from foldseal.studies.psf.scores import answer, score
from foldseal.studies.psf.stamps import Stamps
from foldseal.study.file import load_study
from foldseal.training.loop import Phase, begin, fit
from tests.benchmarks.measure import cost
from tests.project import REPOSITORY
from tests.statistics.rows import judge_contrast

EVALUATE = {"magnitude_bin": 1, "offsets": "refit"}
STARS = REPOSITORY / "config/studies/stars.yaml"


def admitted(path, **source):
    study = load_study(path)
    reading = structs.replace(study.reading, source=study.reading.source | source)
    dataset = resolve(study.kind.read)(sources(reading, list(study.sources.roots.values()))[None])
    return study, dataset, divide(dataset, study.settings.split)[0]


def held_out(dataset, folds, fold, options):
    """The model of one fold, and its cohort's scores."""
    torch.set_num_threads(1)
    training = learner(training_view(dataset, folds, fold), None, options)
    fit(training.learner, *training.phases)
    rows = score(training.learner.model, held_view(dataset, folds, fold), EVALUATE, dataset)["scores"]
    return next(answer(training.learner.model, dataset, {})).value, {
        name: np.asarray(each[rows["group"] == "core"]) for name, each in rows.items()
    }


def documented_study(folder, reference, name):
    """As docs/kinds/stars.md gives it."""
    text = (REPOSITORY / "docs/kinds/stars.md").read_text().split(f"# {name}.yaml\n")[1].split("```")[0]
    for path in (reference / "stars").iterdir():
        (folder / path.name).symlink_to(path)
    (folder / f"{name}.yaml").write_text(text)
    return folder / f"{name}.yaml"


def on_simulations(folder):
    """The study's first contrast, without its colour shift, on seeds that chose no setting."""
    with ProcessPoolExecutor(2) as pool:
        for seed in range(3):
            study, dataset, folds = admitted(STARS, seed=seed, colour_shift=0)
            fits = [
                [pool.submit(held_out, dataset, folds, fold, study.arms[arm]) for fold in range(5)]
                for arm in ("base", "achromatic")
            ]
            sides = []
            for arm in fits:
                tables = [fit.result()[1] for fit in arm]
                rows, view = stack(tables), np.arange(5).repeat([len(table["star"]) for table in tables])
                rows["item"] = np.searchsorted(dataset["stars"]["star"], rows["star"])
                rows["unit"] = dataset["stars"].unit[rows["item"]]
                sides.append(Scores(rows, component=dependence(dataset, ["island"])[rows["unit"]], view=view))
            contrasts = study.settings.compare.contrasts
            outcome = judge_contrast(
                contrasts[0],
                study.kind.estimates[0],
                *sides,
                intervals=Intervals(),
                family=len(contrasts),
            )
            shift = np.mean([each.result()[0] for each in fits[0]])
            yield f"seed {seed}: a shift of {shift:.4f}; {notation.contrast(outcome)}"


def _started(size, stars, threads):
    torch.set_num_threads(threads)
    study, dataset, _ = admitted(STARS, size=size, stars=stars, tile=size // 8)
    training = learner(dataset, None, study.arms["base-mean-start"] | {"nodes": 6})
    begin(training.learner, training.phases[-1])
    return dataset, training.learner


def _step(size, stars):
    """Twenty steps of the last stage with nothing held out: line searches and preconditioners included."""
    dataset, fitted = _started(size, stars, 2)
    fit(fitted, Phase(1))
    started = time.perf_counter()
    history = fit(fitted, Phase(20))
    assert history.epochs[-1]["loss"] < history.epochs[-2]["loss"], "the steps must be real ones"
    return {
        "seconds": (time.perf_counter() - started) / 20,
        "island": int(np.unique(dataset.labels["island"] // 5, return_counts=True)[1].max()),
    }


def speed(folder):
    for size, stars in ((2048, 10_000), (362, 1250), (512, 2500), (724, 5060)):
        command = [
            sys.executable,
            "-m",
            "tests.benchmarks.stars",
            str(size),
            str(stars),
            str(folder / "step.json"),
        ]
        megabytes, found = cost(command, REPOSITORY).megabytes, json.loads((folder / "step.json").read_text())
        yield (
            f"{stars:,} stars on {size}², the largest island {found['island']:,}: {found['seconds']:.3f} s a "
            f"step, {megabytes:,.0f} MB"
        )

    dataset, fitted = _started(512, 400, 1)
    model, pixels, positions = fitted.model, dataset["pixels"], dataset.shared["positions"]
    epsf = ImagePSF(model.grid.constrained(model.logits.detach())[0].mean(dim=0).numpy(), oversampling=4)
    epsf.x_0.fixed = epsf.y_0.fixed = True
    peer = PSFPhotometry(epsf, 15, grouper=SourceGrouper(15), aperture_radius=2)
    contestants = (
        lambda: Crowd(model, stamps := Stamps(dataset)).solve().flux[np.argsort(stamps.star)],
        lambda: peer(pixels["data"], error=pixels["noise"], init_params=Table(positions, names=("x", "y")))[
            "flux_fit"
        ],
    )
    seconds, fluxes = np.zeros((4, 2)), [None, None]
    for turn, index in np.ndindex(seconds.shape):
        started = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            fluxes[index] = contestants[index]()
        seconds[turn, index] = time.perf_counter() - started
    ours, theirs = np.median(seconds[1:], axis=0)
    gap = np.median(np.abs(fluxes[0] / fluxes[1] - 1))
    yield (
        f"photometry of 400 stars: {ours:.3f} s against {theirs:.2f} s: {theirs / ours:.0f}×; the fluxes "
        f"differ by {gap:.1e}"
    )


if __name__ == "__main__":
    Path(sys.argv[3]).write_text(json.dumps(_step(int(sys.argv[1]), int(sys.argv[2]))))
