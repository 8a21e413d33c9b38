"""The next-best-view study, on rooms that played no part in choosing its network or its options."""

import json

from foldseal.format.documents import read_document
from foldseal.format.summary import Summary
from foldseal.statistics import notation
from foldseal.study.parsing import parse
from tests.benchmarks.measure import cost
from tests.benchmarks.overhead import RUN
from tests.project import REPOSITORY

SEEDS = (2, 3)
"""Tune on seeds from 100 upward, never on these."""


def untuned_seeds(folder):
    study = parse(REPOSITORY / "config/studies/nbv.yaml")
    for seed in SEEDS:
        (folder / "study.yaml").write_text(json.dumps(study | {"source": study["source"] | {"seed": seed}}))
        yield f"source seed {seed}, in {cost(RUN, folder).seconds:.0f} s"
        summary = read_document(folder / "results/nbv/summary.json", Summary)
        for name, figures in (summary.arms | summary.baselines).items():
            yield f"{name}: " + ", ".join(
                f"{key} {notation.figure(figures[key])}" for key in ("improvement", "regret")
            )
        yield from (notation.contrast(contrast, False) for contrast in summary.contrasts)
