"""What a person sees of a run: the live view, an error in their code, and the closing summary."""

import io
import os
import pty
import re
import subprocess
from contextlib import chdir, suppress
from types import SimpleNamespace

import pytest
from rich.console import Console

from foldseal.cli import board as boards
from foldseal.cli import live
from foldseal.cli.typesetting import print_table, say
from foldseal.execution.controller import Run
from tests.project import BIN, Project


@pytest.fixture(scope="module")
def first_study(tmp_path_factory):
    """The `init` study, and what its run wrote to a terminal. Its summary went to a file."""
    project = Project(tmp_path_factory.mktemp("terminal") / "my-study")
    subprocess.run([BIN / "foldseal", "init", project.folder], check=True, capture_output=True)
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [BIN / "foldseal", "run", "study.yaml"],
        cwd=project.folder,
        env=os.environ | {"TERM": "xterm", "LANG": "C.UTF-8", "COLUMNS": "100"},
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
    ) as run:
        os.close(terminal)
        drawn = b""
        with suppress(OSError):  # which is how Linux says that the other end is closed
            while more := os.read(screen, 1 << 16):
                drawn += more
        project.printed = run.stdout.read()
    os.close(screen)
    assert run.returncode == 0, drawn
    project.drawn = drawn.decode()
    return project


def test_a_terminal_gets_the_grid_and_its_cursor_back(first_study):
    assert re.search(r"\d of 6 fits", first_study.drawn)
    assert re.search(r"mine +(\x1b\[[\d;]*m|[● ])+\r\n", first_study.drawn)
    assert first_study.drawn.rindex("\x1b[?25h") > first_study.drawn.rindex("\x1b[?25l")
    assert "Select jobs" not in first_study.drawn


def test_the_summary_leads_with_the_verdicts_and_fits_a_screen(first_study):
    lines = first_study.printed.splitlines()
    assert re.fullmatch(r"Contrast: mine against linear, .*: better, as a method\.", lines[0])
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 100


def test_an_error_in_the_users_code_is_shown_once_with_its_line(first_study, tmp_path):
    project = first_study.copy(tmp_path / "work")
    model = project.folder / "model.py"
    model.write_text(model.read_text().replace("self.layers(features)", "self.layers(features) / nothing"))
    output = project.foldseal("run", "study.yaml", "--keep-going", expect=1).output
    cause = (
        "NameError: name 'nothing' is not defined\n  model.py, line 14, in forward:\n    return self.layers("
    )
    assert cause in output
    assert output.count("NameError") == 1
    assert "and 2 more failed" in output
    assert not re.search("CalledProcessError|Traceback|WorkflowError", output)


def test_an_exit_that_quotes_a_number_of_each_fold_is_shown_once_too(first_study, tmp_path):
    project = first_study.copy(tmp_path / "work")
    model = project.folder / "model.py"
    model.write_text(
        model.read_text().replace("return self.layers(features)", "raise SystemExit(features.sum())")
    )
    output = project.foldseal("run", "study.yaml", "--keep-going", expect=1).output
    assert output.count("model.py, line 14, in forward") == 1
    assert "and 2 more failed" in output


def test_a_run_seals_though_nobody_reads_its_output(fresh):
    command = f"{BIN / 'foldseal'} run study.yaml 2>&1 | true"
    subprocess.run(command, shell=True, cwd=fresh.folder, check=True, timeout=200)
    assert fresh.bundle.is_dir()


def test_a_narrow_view_shortens_the_arm_and_keeps_the_fold_and_the_epoch():
    progress = SimpleNamespace(epoch=12, most_epochs=100, loss_ema=0.5, most_seconds_left=3)
    for width in (36, 60, 90):
        console = Console(width=width)
        with console.capture() as captured:
            console.print(live._fits([boards.RunningFit("long" * 15, "fold-3", progress)], width))
        assert re.match(r"long.*… fold-3 .* epoch 12 of 100", captured.get())


def test_an_error_of_snakemakes_own_is_not_hushed(fresh):
    output = fresh.foldseal("run", "study.yaml", "--profile", "nowhere", expect=1).output
    assert "nowhere" in output


@pytest.fixture
def board(fresh, monkeypatch):
    """Two arms on 48 folds, under a clock that the test sets."""
    fresh.change(split={"by": "row", "folds": 48}, arms={"small": {}, "large": {"hidden": [9]}})
    clock = [1.0]
    monkeypatch.setattr(boards.time, "monotonic", lambda: clock[0])
    with chdir(fresh.folder):
        made = boards.Board(Run(fresh.study_file))
        made.clock = clock
        yield made


def test_the_time_left_goes_by_each_arms_own_fits(board):
    assert board.seconds_left() is None
    names = [f"fits/{arm}/fold-0/seed-0/train" for arm in ("small", "large")]
    for name in names:
        board.start(name)
    for name, seconds in zip(names, (2, 8), strict=True):
        board.clock[0] += seconds
        board.end(name, succeeded=True)
    assert board.seconds_left() == 47 * (2 + 10) / 2
    assert board.count_fits() == (2, 96)


@pytest.mark.parametrize(("width", "encoding"), [(30, "utf-8"), (60, "ascii"), (200, "utf-8")])
def test_the_view_fits_any_width_and_shows_a_failure(board, width, encoding):
    board.start("fits/small/fold-1/seed-0/train")
    board.end("fits/large/fold-47/seed-0/train", succeeded=False)
    console = Console(file=io.TextIOWrapper(io.BytesIO(), encoding), width=width)
    with console.capture() as captured:
        console.print(live.Picture(board))
    lines = captured.get().splitlines()
    assert max(map(len, lines)) <= width
    assert next(line for line in lines if line.startswith("large")).rstrip()[-1] in "✗x"
    assert any("small fold-1" in line for line in lines)
    assert captured.get().isascii() == (encoding == "ascii")


def test_a_wide_table_goes_on_below_and_loses_nothing(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "16")
    print_table([["arm", "first", "second", "third"], ["[b]", 1, 2, 3]])
    say("a gain of 0.5 [0.1, 0.9] here")
    assert capsys.readouterr().out.split("\n") == [
        *("arm  first", "[b]  1", "", "arm  second", "[b]  2", "", "arm  third", "[b]  3"),
        *("a gain of", "  0.5 [0.1, 0.9]", "  here", ""),
    ]
