"""Validation, by this release's schemas and by a stranger's."""

import json
import tarfile
from pathlib import Path

import pytest

from foldseal.errors import InputError, IntegrityError
from foldseal.format.schemas import NAMES, Schema, schema
from foldseal.study.settings import closed, resolve

DOUBLING = {
    "$ref": "#/$defs/0",
    "$defs": {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(20)} | {"20": True},
}


def sealed(folder, rules):
    (folder / "sealed.json").write_text(json.dumps(rules))
    return Schema(folder / "sealed.json")


@pytest.mark.parametrize("name", NAMES)
def test_this_releases_schemas_use_only_what_a_sealed_one_may(name):
    with pytest.raises(IntegrityError, match="at the top level: 1 is not of type"):
        schema(name).check(1, Path("document.json"))


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).with_name("released").glob("*.xz")), ids=lambda path: path.name
)
def test_so_do_those_of_earlier_releases(tmp_path, archive):
    with tarfile.open(archive) as bundle:
        for member in bundle:
            if member.name.endswith(".schema.json"):
                sealed(tmp_path, json.load(bundle.extractfile(member)))


@pytest.mark.parametrize(
    "rules",
    [
        {"$ref": "other.json"},
        {"$ref": "#"},
        {"$ref": "#/$defs/absent"},
        {"$ref": 1},
        {"$dynamicRef": "#meta"},
        {"$id": "other.json"},
        {"items": {"$ref": "#/items"}},
        DOUBLING,
        {"pattern": "^(a+)+$"},
        {"$ref": "#/default", "default": {"pattern": "^(a+)+$"}},
        {"patternProperties": {"^(a+)+$": True}},
        {"pattern": []},
        {"type": "text"},
        {"minimum": "1"},
        {"required": [[]]},
        {"properties": []},
        {"oneOf": [1]},
        [],
    ],
    ids=lambda rules: str(rules)[:40],
)
def test_a_sealed_schema_that_could_do_harm_is_refused(tmp_path, rules):
    with pytest.raises(IntegrityError, match=r"sealed\.json: is not a self-contained"):
        sealed(tmp_path, rules)


def test_a_reference_and_the_keywords_beside_it_both_hold(tmp_path):
    rules = {"$ref": "#/$defs/point", "required": ["at"], "$defs": {"point": {"required": ["value"]}}}
    for document in ({"at": 1}, {"value": 1}):
        with pytest.raises(IntegrityError, match="is a required property"):
            sealed(tmp_path, rules).check(document, tmp_path)


@pytest.mark.parametrize(
    ("rule", "value", "message"),
    [
        ({"pattern": r"^\w+$", "description": "Use letters."}, "a\n", "will not do. Use letters."),
        ({"pattern": r"^\w+$"}, "é", 'key: "é" does not match'),
        ({"type": "number"}, float("nan"), "key: NaN is not of type"),
        ({"type": "number"}, True, "key: true is not of type"),
        ({"enum": [".", None]}, "x", r'key: "x" is not one of \[".", null\]'),
        ({"uniqueItems": True}, [1, "a", 1.0], "has non-unique elements"),
        ({"uniqueItems": True}, [*({"a": n} for n in range(50_000)), {"a": 0}], "… has non-unique elements"),
    ],
)
def test_settings_are_held_to_json_and_to_ecma_patterns(rule, value, message):
    with pytest.raises(InputError, match=message):
        resolve(closed({"key": rule}), {"key": value})


def test_a_dollar_that_is_no_anchor_stays_a_dollar():
    assert resolve(closed({"key": {"pattern": r"^[$]\$$"}}), {"key": "$$"}) == {"key": "$$"}
