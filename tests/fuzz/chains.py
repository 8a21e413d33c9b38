"""Fuzz a reader of Markov chains with atheris: `python -m tests.fuzz.chains drn|tra|umb SECONDS`.

Any outcome but a model or an `InputError` is a finding, and so is a warning or an input that takes long.
The input is then saved in the folder that the first line of output names.
"""

import io
import random
import re
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import atheris

from foldseal.errors import InputError
from foldseal.reachability import graph  # noqa: F401  (numba cannot compile instrumented kernels)

with atheris.instrument_imports(include=["foldseal.reachability.formats"]):
    from foldseal.reachability.formats import drn, explicit, read_model, write_model  # noqa: F401

BETWEEN = b"\n====\n"
"""Parts one input into several files."""

DRN = b"""// Exported by storm
@type: MDP
@value_type: double
@parameters

@reward_models
cost
@nr_states
3
@nr_choices
4
@model
state 0 {1} [1] init "two words"
\taction east [0]
\t\t0 : 0.3333333333
\t\t1 : 0.3333333333
\t\t2 : 3.333333333e-1
\taction 1
\t\t0 : 0.5
state 1 unsafe
\taction 0
\t\t1 : 1
state 2 foldseal_missing
\taction 0
\t\t2 : 1
"""
TRA = [
    b"mdp\n0 0 1 1/4\n0 0 2 .75\n0 1 0 1\n1 0 1 1\n====\n#DECLARATION\ninit unsafe\n#END\n0 init\n1 unsafe\n",
    b'# Transitions (DTMC)\n2 2\n0 1 0.5 a\n1 1 1\n====\n0="init" 1="unsafe"\n0: 0\n1: 1\n',
    b'3 4\n0 1 0.6666666667\n0 2 0.3333333334\n1 0 1\n2 2 1\n====\n0="init" 1="unsafe"\n0: 0\n1: 1\n',
]
WORDS = ["nan", "inf", "-1", "-0", "1e308", "1e-320", "9223372036854775807", "4294967296", "0x1", "/", "²"]
WORDS += ["null", "true", "[]", "{}", "1.5", "state ", "action ", "@model", "dtmc", "ctmc", "\\u0000", ""]
WORDS += ["0", "-9223372036854775808", "0.9999999999", "1e-11", "0/0", "\n", "\x0b", "\u2028", "\0"]


def save_drn(folder, data):
    (folder / "g.drn").write_bytes(data)
    return folder / "g.drn"


def save_tra(folder, data):
    edges, _, labels = data.partition(BETWEEN)
    (folder / "g.tra").write_bytes(edges)
    (folder / "g.lab").write_bytes(labels)
    return folder / "g.tra"


def save_umb(folder, data):
    """As names and contents in turn, since a mutated tar seldom keeps its checksums. Otherwise as it is."""
    path, parts = folder / "g.umb", data.split(BETWEEN)
    if len(parts) == 1:
        path.write_bytes(data)
        return path
    with tarfile.open(path, "w") as archive:
        for name, content in zip(parts[::2], parts[1::2], strict=False):
            member = tarfile.TarInfo(name.decode("latin-1"))
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def seeds(name, folder):
    if name != "umb":
        return {"drn": [DRN, DRN.replace(b"0.5", b"1/2"), DRN.partition(b"\n")[2]], "tra": TRA}[name]
    write_model(path := folder / "seed.umb", read_model(save_drn(folder, DRN)))
    with tarfile.open(path) as archive:
        parts = [part for each in archive for part in (each.name.encode(), archive.extractfile(each).read())]
    return [path.read_bytes(), BETWEEN.join(parts)]


def mutate(data, most, seed):
    """Mostly a word at a time, since few changed bytes get past the first check of a line."""
    rng, words = random.Random(seed), list(re.finditer(rb'"[^"\n]*"|[\w.+/-]+', data))
    if not words or rng.random() < 0.3:
        return atheris.Mutate(data, most)
    old, new = rng.choice(words), rng.choice([rng.choice(WORDS).encode(), rng.choice(words)[0]])
    return (data[: old.start()] + new + data[old.end() :])[:most]


def main(name, seconds):
    save, folder = {"drn": save_drn, "tra": save_tra, "umb": save_umb}[name], Path(tempfile.mkdtemp())
    print(folder, flush=True)
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(seeds(name, folder)):
        (corpus / str(number)).write_bytes(seed)
        read_model(save(folder, seed))  # compiles the kernels, before the clock starts
    warnings.simplefilter("error")

    def read(data):
        try:
            read_model(save(folder, data)).label("unsafe")
        except InputError as error:
            if isinstance(error.__context__, MemoryError):
                raise

    options = [f"-max_total_time={seconds}", "-timeout=5", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], str(corpus), *options], read, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
