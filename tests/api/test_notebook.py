"""A real kernel runs the shipped notebook, and is interrupted during a fit."""

import json
import os
import signal
import threading
import time

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from foldseal.files import is_locked
from tests.project import BIN, REPOSITORY, TABLE, Project


@pytest.fixture(autouse=True)
def our_kernel(monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")


def client(notebook, folder, **options):
    return NotebookClient(notebook, timeout=200, resources={"metadata": {"path": str(folder)}}, **options)


def test_the_shipped_notebook(tmp_path):
    notebook = nbformat.read(REPOSITORY / "resources/notebook.ipynb", 4)
    outputs = [
        output for cell in client(notebook, tmp_path).execute().cells for output in cell.get("outputs", ())
    ]
    claim = next(output.data["text/html"] for output in outputs if "text/html" in output.get("data", ()))
    assert "in log_loss" in claim or "its log_loss is" in claim
    assert any(" of 10 fits" in output.get("text", "") for output in outputs)
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert (tmp_path / "paper/roc.pdf").exists()


IN_A_CELL = """\
import foldseal, pandas, sklearn.linear_model
class Mine(sklearn.linear_model.Ridge): pass
foldseal.cross_validate(pandas.read_csv("firms.csv"), "y", "firm", {"mine": Mine()})
"""

WAITING = """\
import time


def pace():
    return lambda learner, history: time.sleep(0.02)
"""


def test_a_class_in_a_cell_is_refused_and_an_interrupt_pauses_the_fits(tmp_path):
    options = TABLE["options"] | {"epochs": 150, "hooks": [{"use": "waiting:pace"}]}
    project = Project.create(tmp_path, TABLE | {"options": options, "split": {"by": "firm", "folds": 2}})
    (tmp_path / "waiting.py").write_text(WAITING)
    cells = [
        IN_A_CELL,
        'import os; open("pid", "w").write(str(os.getpid()))',
        *['foldseal.run("study.yaml")'] * 2,
    ]
    was_locked = []

    def interrupt():
        while not any(log.stat().st_size for log in project.results.glob("attempts/fits/**/train/*/*.jsonl")):
            time.sleep(0.05)
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGINT)

    def look(cell_index, **_):
        was_locked.append(cell_index == 2 and is_locked(project.results / ".lock"))

    threading.Thread(target=interrupt, daemon=True).start()
    notebook = new_notebook(cells=list(map(new_code_cell, cells)))
    refused, _, paused, finished = (
        client(notebook, tmp_path, allow_errors=True, on_cell_executed=look).execute().cells
    )
    assert refused.outputs[-1].ename == "InputError"
    assert '"Mine" is defined in a cell' in refused.outputs[-1].evalue
    assert paused.outputs[-1].ename == "KeyboardInterrupt"
    assert not any(was_locked)
    attempts = [
        json.loads(path.read_text()) for path in project.results.glob("attempts/fits/**/attempt.json")
    ]
    assert "paused" in {attempt["outcome"] for attempt in attempts}
    assert project.digest in finished.outputs[-1].data["text/html"]
