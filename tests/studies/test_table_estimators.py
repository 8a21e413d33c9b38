import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from lightgbm import LGBMClassifier
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from xgboost import XGBClassifier

import foldseal
from foldseal.data.dataset import Block
from foldseal.errors import InputError
from foldseal.format.job_id import JobId
from foldseal.studies.table.encoding import Encoding
from foldseal.studies.table.estimator_state import unpacked
from foldseal.studies.table.inputs import Inputs
from foldseal.study.file import load_study
from foldseal.training.snapshots import Snapshot
from foldseal.verify.verifier import verify
from tests.project import Project

PIPELINES = """\
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder


def doubled(values):
    return 2 * values


def mixed():
    columns = make_column_transformer(
        (make_pipeline(KNNImputer(), FunctionTransformer(doubled)), ["a", "b"]),
        (OneHotEncoder(handle_unknown="ignore"), ["soil"]),
        (TfidfVectorizer(lowercase=False), "note"),
    )
    return GridSearchCV(make_pipeline(columns, LogisticRegression()), {"logisticregression__C": [1]}, cv=2)


class Remembering(FunctionTransformer):
    def fit(self, rows, target=None):
        self.medians_ = rows[["a"]].median()
        return super().fit(rows)


def codes(rows):
    return rows[["soil"]].apply(lambda words: words.cat.codes)


def coded():
    return make_pipeline(FunctionTransformer(codes), LogisticRegression())


def remembering():
    return make_pipeline(Remembering(codes), LogisticRegression())


def unsaveable():
    return make_pipeline(FunctionTransformer(lambda values: values), LogisticRegression())
"""

PEERS = {
    "boosted": ("sklearn.ensemble", HistGradientBoostingClassifier, {"max_iter": 10}),
    "forest": ("sklearn.ensemble", RandomForestClassifier, {"n_estimators": 8}),
    "lightgbm": ("lightgbm", LGBMClassifier, {"n_estimators": 10, "verbose": -1}),
    "xgboost": ("xgboost", XGBClassifier, {"n_estimators": 10}),
}


def plants(rows=150):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 2)).round(3), columns=["a", "b"])
    table["soil"] = rng.choice(["clay", "loam", "sand"], rows)
    table["y"] = np.array(["low", "mid", "top"])[np.digitize(table.a + rng.normal(size=rows), [-0.5, 0.5])]
    table["note"] = [
        f"Plot {row % 7} is {rng.choice(['NA', 'Dry', 'dry', own])}" for row, own in enumerate(table.y)
    ]
    table.loc[::11, "b"] = np.nan
    return table


def study_of(folder, arms, **sections):
    options = {"problem": "classification", "features": ["a", "b", "soil"]}
    project = Project.of_table(
        folder, plants(), options=options, arms=arms, source={"text_columns": ["note"]}
    )
    project.change(**sections)
    (folder / "pipelines.py").write_text(PIPELINES)
    return project


@pytest.fixture(scope="module")
def estimators(once):
    def run(folder):
        arms = {
            arm: {"estimator": f"{module}:{peer.__name__}", "model_options": options, "raw_columns": True}
            | {"features": ["a", "b"]}
            for arm, (module, peer, options) in PEERS.items()
        }
        arms["mixed"] = {"estimator": "pipelines:mixed", "raw_columns": True, "features": "all"}
        arms["encoded"] = {
            "estimator": "sklearn.linear_model:LogisticRegression",
            "model_options": {"tol": 1e-9},
        }
        arms["linear"] = {}
        study_of(folder, arms, publish={"items": True}).foldseal("run", "study.yaml")

    return once("estimators", run)


def probabilities(project, arm):
    table = project.table("probabilities").query("arm == @arm")
    return table.pivot(index="item", columns="class", values="probability").to_numpy()


def folds_of(project):
    return project.table("dataset/cohort").fold.to_numpy()


@pytest.mark.parametrize("arm", PEERS)
def test_the_figures_are_those_of_cross_val_predict(estimators, arm):
    """With the seed that each fold was given, and a different one for each."""
    _, peer, options = PEERS[arm]
    table, folds = plants(), folds_of(estimators)
    target = pd.factorize(table.y, sort=True)[0]
    expected, seeds = np.zeros((len(table), 3)), set()
    for fold in range(3):
        path = estimators.results / JobId("snapshot", f"fold-{fold}", arm, 0).file("model.safetensors")
        seeds.add(seed := unpacked(Snapshot.read(path).weights).random_state)
        estimator = peer(**options, random_state=seed)
        found = cross_val_predict(
            estimator, table[["a", "b"]], target, cv=PredefinedSplit(folds), method="predict_proba"
        )
        expected[folds == fold] = found[folds == fold]
    assert len(seeds) == 3
    np.testing.assert_allclose(probabilities(estimators, arm), expected, rtol=1e-12)
    figures = estimators.summary["arms"][arm]
    assert figures["accuracy"]["value"] == pytest.approx(
        metrics.accuracy_score(target, expected.argmax(axis=1))
    )
    own = expected[np.arange(len(target)), target].clip(np.finfo(float).eps)
    assert figures["log_loss"]["value"] == pytest.approx(-np.log(own).mean())


def test_a_pipeline_gets_the_columns_as_they_are_written(estimators):
    exec(PIPELINES, own := {})
    table, folds = plants(), PredefinedSplit(folds_of(estimators))
    expected = cross_val_predict(own["mixed"](), table, table.y, cv=folds, method="predict_proba")
    np.testing.assert_allclose(probabilities(estimators, "mixed"), expected, atol=1e-9)


def test_a_category_has_one_code_whichever_rows_are_predicted(tmp_path):
    options = {"n_estimators": 5, "enable_categorical": True}
    arms = {
        "coded": {"estimator": "pipelines:coded"},
        "xgboost": {"estimator": "xgboost:XGBClassifier", "model_options": options},
    }
    project = study_of(tmp_path, arms, options={"raw_columns": True}, split={"folds": 2})
    (table := plants()).loc[0, "soil"] = "volcanic"
    table.to_csv(tmp_path / "rows.csv", index=False)
    project.quickly()
    for arm in arms:
        model = foldseal.load(project.results, arm=arm, fold=0, trust_code=True)
        is_sand = (table.soil == "sand").to_numpy()
        np.testing.assert_allclose(model.predict_proba(table[is_sand]), model.predict_proba(table)[is_sand])


def test_a_gate_that_asks_for_a_fall_lets_it_pass(tmp_path):
    gates = [{"name": "overfit", "fall": 0.5}]
    project = study_of(tmp_path, {"main": {"estimator": "sklearn.dummy:DummyClassifier"}}, gates=gates)
    assert project.quickly().bundle.is_dir()


def test_otherwise_it_gets_the_encoding_of_the_built_in_models(estimators):
    np.testing.assert_allclose(
        probabilities(estimators, "encoded"), probabilities(estimators, "linear"), atol=2e-3
    )
    rows = Block(
        np.arange(150),
        {
            name: np.array(column.tolist(), dtype=float if name in "ab" else object)
            for name, column in plants().items()
        },
    )
    encoding = Encoding.fit(rows, ["soil", "a", "note", "b"], most_categories=5)
    table = encoding.table(rows)
    tensors = Inputs.of(encoding, torch.tensor(table), torch.tensor(table[:, :2])).expanded(encoding)
    np.testing.assert_allclose(encoding.matrix(table, table[:, :2]), tensors, rtol=1e-6)


def test_its_jobs_need_no_torch_and_its_library_counts_by_version(estimators):
    for stage in ("train", "snapshot", "score"):
        receipt = estimators.results / JobId(stage, "fold-0", "lightgbm", 0).receipt
        code = json.loads(receipt.read_text())["predicate"]["code"]
        assert "torch" not in code["libraries"]
    assert "lightgbm" in code["libraries"]
    assert [path.name for path in (estimators.bundle / "data/code").iterdir()] == ["pipelines.py"]


def test_such_a_job_imports_no_torch(tmp_path):
    project = study_of(tmp_path, {"main": {"estimator": "spy:Spy"}}, split={"folds": 2})
    (tmp_path / "spy.py").write_text(
        "import sys\nfrom sklearn.dummy import DummyClassifier\n\nclass Spy(DummyClassifier):\n"
        "    def predict_proba(self, rows):\n        assert 'torch' not in sys.modules\n"
        "        return super().predict_proba(rows)\n"
    )
    assert "fits/main/fold-1/seed-0/score" in project.foldseal("run", "study.yaml").computed


def test_a_replay_gives_the_same_digest(estimators):
    arguments = [estimators.bundle, "--sha256", estimators.digest, "--source", "rows.csv", "--trust-code"]
    assert "byte for byte" in estimators.foldseal("replay", *arguments).output


def test_its_models_are_sealed_only_on_request(estimators, tmp_path):
    def sealed(project):
        return {path.parts[-4] for path in project.bundle.rglob("model.safetensors")}

    assert sealed(estimators) == {"linear"}
    assert len(verify(estimators.bundle, estimators.digest).unchecked.fits) == 18
    assert not verify(estimators.bundle, estimators.digest, estimators.items).unchecked.fits
    moved = shutil.copytree(estimators.bundle, tmp_path / "moved")
    with pytest.raises(InputError, match="may hold the items that it was trained on"):
        foldseal.load(moved, sha256=estimators.digest, arm="forest", fold=0, trust_code=True)

    project = study_of(
        tmp_path / "private", {"near": {"estimator": "sklearn.neighbors:KNeighborsClassifier"}}
    )
    assert not sealed(project.quickly())
    project.change(publish={"models": True})
    assert not any(name.endswith("train") for name in project.rerun().computed)
    assert sealed(project) == {"near"}


@pytest.mark.parametrize("arm", ["forest", "mixed", "encoded"])
def test_it_loads_from_the_results_folder(estimators, arm):
    model = foldseal.load(estimators.results, arm=arm, fold=1, trust_code=True)
    held = folds_of(estimators) == 1
    np.testing.assert_allclose(model.predict_proba(plants()[held]), probabilities(estimators, arm)[held])
    with pytest.raises(InputError, match="trust_code"):
        foldseal.load(estimators.results, arm=arm, fold=1)


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        ({"estimator": "sklearn.svm:SVC"}, "gives no probabilities"),
        ({"estimator": "sklearn.svm:SVR"}, "is a regressor"),
        (
            {"estimator": "sklearn.svm:SVC", "model_options": {"c": 1}},
            "cannot be made from its model_options",
        ),
        ({"estimator": "pipelines:unsaveable"}, "without pickle: it holds FunctionTransformer.func"),
        ({"estimator": "pipelines:remembering", "raw_columns": True}, "Remembering.medians_, a Series"),
    ],
)
def test_an_estimator_that_will_not_do(tmp_path, arm, message):
    with pytest.raises(RuntimeError, match=message):
        study_of(tmp_path, {"main": arm}).quickly()


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        ({"estimator": "a:B", "model_options": {"random_state": 1}}, "follows from the study's seeds"),
        ({"estimator": "a:B", "model": "a:C"}, "both an estimator and options.model"),
        ({"raw_columns": True}, "raw_columns is for an estimator"),
    ],
)
def test_options_that_contradict_one_another(tmp_path, arm, message):
    with pytest.raises(InputError, match=message):
        load_study(study_of(tmp_path, {"main": arm}).study_file)
