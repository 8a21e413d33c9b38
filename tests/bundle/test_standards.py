"""Other people's tools accept a bundle."""

import os
import re
import subprocess
from datetime import date

import bagit
from rocrate.rocrate import ROCrate

from tests.project import BIN, REPOSITORY


def test_bagit_validates_it(finished):
    bag = bagit.Bag(str(finished.bundle))
    assert bag.validate()
    assert bag.version_info == (1, 0)


def test_rocrate_loads_it(finished):
    crate = ROCrate(finished.bundle / "data")
    payload = {
        str(path.relative_to(finished.bundle / "data")) for path in finished.bundle.glob("data/**/*.*")
    }
    assert crate.name == "tiny"
    assert {entity.id for entity in crate.data_entities} == payload - {"ro-crate-metadata.json"}
    assert [file.id for file in crate.get("#report")["result"]] == ["report.html"]


def test_the_crate_claims_its_version_only_with_a_date(finished, project):
    assert "conformsTo" not in (finished.bundle / "data/ro-crate-metadata.json").read_text()
    project.study_file.write_text(project.study_file.read_text()[:-1] + ", publish: {date: 2027-03-01}}")
    assert not project.rerun().computed - {"seal"}
    crate = ROCrate(project.bundle / "data")
    assert crate.metadata["conformsTo"] == "https://w3id.org/ro/crate/1.1"
    assert crate.datePublished.date() == date(2027, 3, 1)


def test_the_readmes_commands_check_it_without_foldseal(finished):
    readme = (finished.bundle / "README.txt").read_text()
    outputs = [
        subprocess.run(
            command.split(), cwd=finished.bundle, capture_output=True, text=True, check=True
        ).stdout
        for command in re.findall("`(sha256sum .*?)`", readme)
    ]
    assert outputs == [f"{finished.digest}  tagmanifest-sha256.txt\n", ""]


def test_the_documented_check_jsonschema_command_accepts_every_receipt(finished):
    page = (REPOSITORY / "docs/reference/receipts-and-bundles.md").read_text()
    (command,) = re.findall(r"```sh\n([^`]*check-jsonschema[^`]*)```", page)
    path = {"PATH": f"{BIN}:{os.environ['PATH']}"}
    verbose = command.replace("check-jsonschema", "check-jsonschema -v -v")
    ran = subprocess.run(
        verbose, shell=True, cwd=finished.bundle, env=path, capture_output=True, text=True, check=True
    )
    assert ran.stdout.count(".receipt.json") == len(list(finished.bundle.rglob("*.receipt.json"))) > 20


def test_check_jsonschema_accepts_the_attempts_and_the_example_studies(finished):
    for name, files in [
        ("attempt", finished.results.rglob("attempt.json")),
        ("study", REPOSITORY.glob("config/studies/*.yaml")),
        ("summary", [finished.results / "summary.json"]),
    ]:
        schema = REPOSITORY / f"schemas/{name}.schema.json"
        subprocess.run([BIN / "check-jsonschema", "--schemafile", schema, *files], check=True)
