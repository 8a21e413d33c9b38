"""What the docs of release 0.3.0 told programs to name."""

import pkgutil

import pytest

from foldseal.planning.catalogue import STAGES
from tests.project import REPOSITORY

IMPORT_PATHS = [
    "foldseal.data.dataset.Block",
    "foldseal.data.dataset.Dataset",
    "foldseal.errors.NoLegalCandidateError",
    "foldseal.load",
    "foldseal.reachability",
    "foldseal.reachability.Graph",
    "foldseal.reachability.reach",
    "foldseal.snakefile",
    "foldseal.studies.causal.Flow",
    "foldseal.studies.causal.source.draw",
    "foldseal.studies.horizon.objective.double_q",
    "foldseal.studies.safety.games.environment.Environment",
    "foldseal.studies.safety.games.game.Draw",
    "foldseal.studies.safety.games.game.Game",
    "foldseal.studies.safety.games.gathering.Gathering",
    "foldseal.studies.safety.games.stag_hunt.StagHunt",
    "foldseal.studies.safety.live",
    "foldseal.studies.scene.cameras.Camera",
    "foldseal.studies.scene.cameras.pinhole",
    "foldseal.studies.scene.windows.Context",
    "foldseal.study.kind.Estimate",
    "foldseal.study.kind.Evaluator",
    "foldseal.study.kind.Kind",
    "foldseal.study.schema",
    "foldseal.testing.assert_read_does_not_leak",
    "foldseal.testing.poison_table",
    "foldseal.training.gradient.GradientLearner",
    "foldseal.training.hooks.Cosine",
    "foldseal.training.hooks.Plateau",
    "foldseal.training.loop.Phase",
    "foldseal.training.loop.Training",
    "foldseal.training.loop.fit",
    "foldseal.training.networks.frozen",
]

RULES = (
    "admit split mask prove gate train snapshot predict score reach rollout answer trace recall validate "
    "summarize report seal"
)


@pytest.mark.parametrize("path", IMPORT_PATHS)
def test_an_import_path_leads_to_something(path):
    assert pkgutil.resolve_name(path)


def test_each_stage_has_a_rule_and_no_rule_has_gone():
    lines = [
        line for file in REPOSITORY.glob("workflow/rules/*.smk") for line in file.read_text().splitlines()
    ]
    rules = {line.removeprefix("rule ").removesuffix(":") for line in lines if line.startswith("rule ")}
    assert set(RULES.split()) <= rules == STAGES.keys()
