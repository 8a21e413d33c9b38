import json
import re
import shutil

import pytest

from foldseal.errors import InputError
from foldseal.study.file import load_study
from tests.project import REPOSITORY

BASE = "name: s\nkind: table\nsource: {path: firms.csv}\n"
OPTIONS = "options: {target: y, features: [a]}\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))


def load(fresh, text):
    fresh.study_file.write_text(text)
    return load_study(fresh.study_file)


def test_arms_override_options_and_numbers_have_one_spelling(fresh):
    study = load(
        fresh, BASE + OPTIONS + "arms: {a: , b: {learning_rate: 1e-3, epochs: 1e2, weight_decay: 0}}"
    )
    assert study.arms["b"] == study.arms["a"] | {"learning_rate": 0.001, "weight_decay": 0}
    assert [repr(study.arms["b"][name]) for name in ("epochs", "weight_decay")] == ["100", "0.0"]


def test_a_resolved_study_is_a_study_that_resolves_to_itself(fresh):
    fresh.change(overrides=[{"fold": 1, "options": {"select": "best_validation", "extend": [{"epochs": 1}]}}])
    study = load(fresh, fresh.study_file.read_text())
    assert load(fresh, json.dumps(study.settings.document)).settings == study.settings


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("config/studies/*.yaml")), ids=lambda path: path.name)
def test_the_example_studies_load_and_are_named_after_their_files(path, tmp_path):
    if path.stem == "hypersim":  # for the user's own copy
        (tmp_path / "data/hypersim").mkdir(parents=True)
        (tmp_path / "data/hypersim/metadata_camera_parameters.csv").touch()
        path = shutil.copytree(REPOSITORY / "config", tmp_path / "config") / "studies" / path.name
    assert load_study(path).name == path.stem


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the top level"),
        (BASE + "seed: 1", '"seed" is not a setting. Did you mean "seeds"?'),
        (BASE + "options: {targt: y}", '"options.targt" is not a setting. Did you mean "target"?'),
        (BASE + "options: {target: y}", "options.features is required"),
        (BASE + OPTIONS + "arms: {a: {epoch: 1}}", '"arms.a.epoch" is not a setting'),
        (BASE + OPTIONS + "arms: {a: {epochs: 0}}", "arms.a.epochs: 0 is less than"),
        (BASE + OPTIONS + "arms: {a: {}, b: {target: b}}", 'the arms differ in "target"'),
        (BASE + OPTIONS + "arms: {a: {}, A: {}}", "differ only in letter case"),
        (BASE + OPTIONS + "arms: {'../up': {}}", 'arms: "../up" will not do. A name becomes a folder'),
        (BASE + OPTIONS + "arms: {a: {select: best_validation, validation: 0}}", "needs validation units"),
        (BASE + OPTIONS + "overrides: [{fold: 5}]", "overrides.0.fold is 5, but the folds are 0 to 4"),
        (BASE + OPTIONS + "overrides: [{arm: mian}]", 'Did you mean "main"?'),
        (BASE + OPTIONS + "overrides: [{options: {epochs: 1}}]", "has options but no fold"),
        (BASE + OPTIONS + "overrides: [{fold: 1, options: {target: b}}]", "all folds must share"),
        (
            BASE + OPTIONS + "overrides: [{fold: 1, options: {epoch: 1}}]",
            '"overrides.0.options.epoch" is not',
        ),
        (BASE + OPTIONS + "overrides: [{resources: {mem: 1}}]", 'Did you mean "mem_mb"?'),
        (BASE + OPTIONS + """resources: {avoid_hosts: ['a") || (true']}""", "Write a host's name"),
        (BASE + OPTIONS + "arms: {a: {warm_start: {arm: b}}}", 'warm_start names the unknown arm "b"'),
        (BASE + OPTIONS + "arms: {a: {warm_start: {arm: a, fold: 1}}}", "or else just the arm"),
        (BASE + OPTIONS + "arms: {a: {warm_start: {bundle: .}}}", "which is not a bundle"),
        (BASE + OPTIONS + "evaluate: {episodes: 3}", '"evaluate.episodes" is not a setting'),
        (BASE + OPTIONS + "split: {folds: 3, test: [a]}", "either folds and seed, or test"),
        (BASE + OPTIONS + "split: {folds: 10000}\nseeds: [0, 1]", "20,000 fits"),
        (BASE + OPTIONS + "compare: {criteria: [{metric: RMSE, at_most: 1}]}", 'Did you mean "rmse"?'),
        (BASE + OPTIONS + "compare: {criteria: [{metric: rmse}]}", "needs at_least or at_most"),
        (BASE + OPTIONS + "arms: {0.10: {}}", "arms has the key 0.1, which is not text"),
        (BASE.replace("table", "my-kind:K"), '"my-kind:K" cannot be loaded'),
        (BASE + "name: t", "line 4 is not valid YAML: found duplicate key"),
        (BASE + "options: {learning_rate: .inf}", "options.learning_rate is inf"),
        (BASE + "options: !!python/object/apply:os.getcwd []", "line 4 is not valid YAML"),
        (BASE.replace("name: s", "name: $(id)"), 'name: "$(id)" will not do'),
        (BASE.replace("table", "tabel"), 'Did you mean "table"?'),
        (BASE.replace("table", "my_kind:KIND"), '"my_kind:KIND" cannot be loaded'),
        (BASE.replace("firms", "farms"), "farms.csv, which is not a file"),
        pytest.param(BOMB, "at most 200,000 values", id="aliases"),
        pytest.param("#" * 1_000_001, "at most 1,000,000 bytes", id="size"),
    ],
)
def test_refusals_name_the_file_and_the_cause(fresh, text, message):
    with pytest.raises(InputError, match=rf"study\.yaml: .*{re.escape(message)}"):
        load(fresh, text)


def test_a_whole_number_may_be_written_as_a_float(fresh):
    overrides = [{"arm": "null", "fold": 1.0, "resources": {"cores": 2.0}}]
    fresh.change(resources={"mem_mb": 8e3}, arms={"null": {}, "other": {}}, overrides=overrides)
    study = load_study(fresh.study_file)
    requests = [study.resources_of(arm, 1) for arm in ("null", "other")]
    assert [repr((own.mem_mb, own.cores)) for own in requests] == ["(8000, 2)", "(8000, 1)"]
