"""`foldseal init`: a study to start from."""

import re
import shlex
import textwrap
from itertools import takewhile
from pathlib import Path

from foldseal.cli.typesetting import print_table
from foldseal.errors import InputError, suggest
from foldseal.files import shipped

LIST = ""
"""What `--example` is when it is given no name."""

_STUDY = "study.yaml"
_TITLE_WIDTH = 84
_ELSEWHERE = re.compile(r"\.\./\.\./(resources/([\w.]+))")
"""How a study in config/studies names a shipped file."""


def init(folder: Path | None, example: str | None) -> int:
    """Start a study: a commented study file, a small table and a model to edit, or a shipped example."""
    if example == LIST:
        print_table([(name, _title(study)) for name, study in _examples().items()])
        print("\nTo copy one: foldseal init DIR --example NAME")
        return 0
    if not (folder := folder or (Path(example) if example else None)):
        raise InputError("Name a folder for the study, or list the examples with: foldseal init --example")
    files = _example(example) if example else _template(folder)
    for path in (folder / name for name in files):
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists already, and init overwrites nothing. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    print(f"Wrote {', '.join(sorted(files))} in {folder}. Next:")
    if example:
        print(f"  read the top of {folder / _STUDY}, which says if it needs any data")
    print(f"  {shlex.join(['foldseal', 'run', str(folder / _STUDY)])}")
    return 0


def _template(folder: Path) -> dict[str, str]:
    name = re.sub("[^A-Za-z0-9._-]+", "-", folder.resolve().name).lstrip("._-")[:64]
    name = name if re.match("[A-Za-z]", name) else f"study-{name}"[:64].rstrip("-")
    return {
        file: text.replace("name: my-study  ", f'name: "{name}"').replace("my-study", name)
        for file, text in _texts(shipped("resources/template")).items()
    }


def _examples() -> dict[str, Path]:
    """The study file of each."""
    alone = {study.stem: study for study in shipped("config/studies").glob("*.yaml")}
    in_folders = {study.parent.name: study for study in shipped("resources/examples").glob(f"*/{_STUDY}")}
    return dict(sorted((alone | in_folders).items()))


def _example(name: str) -> dict[str, str]:
    if not (study := _examples().get(name)):
        raise InputError(f'There is no example "{name}". {suggest(name, _examples())}')
    if study.name == _STUDY:
        return _texts(study.parent)
    text = study.read_text("utf-8")
    named = {file: shipped(path).read_text("utf-8") for path, file in _ELSEWHERE.findall(text)}
    return named | {_STUDY: _ELSEWHERE.sub(r"\2", text)}


def _texts(folder: Path) -> dict[str, str]:
    """Not the data that a run of an example may have left there."""
    kept = (".py", ".yaml", ".csv") if folder.name == "template" else (".py", ".yaml", ".ipynb")
    return {path.name: path.read_text("utf-8") for path in folder.iterdir() if path.suffix in kept}


def _title(study: Path) -> str:
    """The start of the comment at its top."""
    lines = takewhile(lambda line: line.startswith("#"), study.read_text("utf-8").splitlines())
    first = " ".join(line.removeprefix("# ") for line in lines).partition(". ")[0].rstrip(".")
    return textwrap.shorten(first, _TITLE_WIDTH, placeholder="…")
