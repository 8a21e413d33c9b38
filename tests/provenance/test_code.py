import os
import py_compile
import sys
from importlib import metadata

import pytest

from foldseal.errors import ChangedError, InputError
from foldseal.provenance.code import CodeIndex, require_environment
from foldseal.provenance.importing import exact_imports, resolve
from tests.project import edit_in_disguise

MODULES = {
    "entry.py": "import json, yaml\nfrom nets import small\ndef late():\n import lazy\n return lazy.VALUE",
    "nets/__init__.py": "",
    "nets/small.py": "from .blocks import WIDTH\ntry: import absent\nexcept ImportError: import numpy.linalg",
    "nets/blocks.py": "WIDTH = 1\n",
    "nets/unused.py": "",
    "lazy.py": "VALUE = 1\n",
    "dynamic.py": "import importlib\nimportlib.import_module('lazy')\n",
    "roaming.py": "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/far')\nimport afar\n",
    "far/afar.py": "",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in MODULES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def identify(folder, reference="entry:late"):
    return CodeIndex(folder).identify({"stage": reference})


def test_the_closure_has_modules_by_content_and_libraries_by_version(folder):
    code = identify(folder)
    assert set(code.files) == {
        "entry.py",
        "lazy.py",
        "nets/__init__.py",
        "nets/small.py",
        "nets/blocks.py",
    }
    assert code.libraries == {name: metadata.version(name) for name in ("numpy", "PyYAML")}
    assert "entry" not in sys.modules


def test_only_an_edit_inside_the_closure_changes_it(folder):
    before = identify(folder)
    (folder / "nets/unused.py").write_text("# edited")
    os.utime(folder / "entry.py", (0, 0))
    assert identify(folder) == before
    edit_in_disguise(folder / "nets/blocks.py", b"1", b"2")
    assert identify(folder) != before


def test_stale_bytecode_is_not_run(folder):
    py_compile.compile(folder / "lazy.py")
    edit_in_disguise(folder / "lazy.py", b"1", b"2")
    with exact_imports(folder, identify(folder).files):
        assert resolve("entry:late")() == 2


def test_a_module_edited_after_planning_is_refused(folder):
    with exact_imports(folder, identify(folder).files):
        late = resolve("entry:late")
        edit_in_disguise(folder / "lazy.py", b"1", b"2")
        with pytest.raises(ChangedError, match=r"lazy\.py has changed"):
            late()


@pytest.mark.parametrize("module", ["dynamic", "roaming"])
def test_a_module_that_no_key_covers_is_refused(folder, module):
    files = identify(folder, f"{module}:x").files
    with exact_imports(folder, files), pytest.raises(ChangedError, match="would go unnoticed"):
        resolve(f"{module}:x")


def test_another_library_version_is_refused(folder):
    code = identify(folder)
    require_environment(code)
    code.libraries["numpy"] = "0.1"
    with pytest.raises(ChangedError, match=r"planned with numpy 0\.1"):
        require_environment(code)


def test_missing_and_broken_modules_get_a_message(folder):
    with pytest.raises(InputError, match='no module "nowhere"'):
        identify(folder, "nowhere:f")
    (folder / "lazy.py").write_text("def (")
    with pytest.raises(InputError, match=r"lazy\.py cannot be imported"):
        identify(folder)


@pytest.mark.parametrize(
    ("record", "counted"), [("tool-1.2.dist-info", "libraries"), ("tool.egg-info", "files")]
)
def test_a_library_outside_site_packages_counts_by_version_and_a_checkout_by_content(
    tmp_path, monkeypatch, record, counted
):
    for name, text in {
        "libraries/tool/__init__.py": "from tool import part",
        "libraries/tool/part.py": "",
        f"libraries/{record}/METADATA": "Name: tool\nVersion: 1.2\n",
        "study/uses.py": "import tool",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "libraries")
    monkeypatch.setattr("foldseal.provenance.code._worker_path", lambda: sys.path)
    code = CodeIndex(tmp_path / "study").identify({"hook": "uses:tool"})
    assert (code.libraries == {"tool": "1.2"}, "tool/part.py" in code.files) == (
        counted == "libraries",
        counted == "files",
    )
