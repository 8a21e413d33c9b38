"""A small file that asks for much gets a message, in a process whose memory and time are capped."""

import gzip
import io
import json
import lzma
import os
import resource
import subprocess
import sys
import tarfile

import h5py
import numpy as np
import pytest

from foldseal.errors import InputError
from foldseal.reachability.formats import Model, read_model, write_model
from tests.reachability.chains import haddad_monmege

MEMORY, SECONDS = 1 << 30, 30
MILLION_LINES = b"\n" * 10**6
HEADER = "@type: DTMC\n@model\n"
LABELS = "#DECLARATION\ninit unsafe\n#END\n0 init unsafe\n"

READ = """
import json, sys
from foldseal.errors import InputError
from foldseal.reachability.formats import read_model
for path in sys.argv[1:]:
    try:
        read_model(path)
        print("read", flush=True)
    except InputError as error:
        print(json.dumps(str(error)), flush=True)
"""


def billion_lines(path, head=b""):
    """gzip and xz streams may follow one another, which is far quicker than compressing it all."""
    compress = lzma.compress if path.suffix == ".xz" else gzip.compress
    path.write_bytes(compress(head) + compress(MILLION_LINES) * 1000)


def tar_header(size, kind=tarfile.REGTYPE, **pax):
    member = tarfile.TarInfo("index.json")
    member.size, member.type, member.pax_headers = size, kind, pax
    return member.tobuf(tarfile.PAX_FORMAT if pax else tarfile.GNU_FORMAT)


def with_index(path, change):
    model = haddad_monmege(3)
    write_model(path, Model(model.graph, {**model.labels, "other": ~model.label("unsafe")}))
    with tarfile.open(path) as archive:
        content = change(archive.extractfile("index.json").read().decode()).encode()
    with tarfile.open(path, "a") as archive:
        member = tarfile.TarInfo("index.json")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))


def nested(depth):
    return lambda path: with_index(path, lambda index: f'{{"x": {"[" * depth}{"]" * depth}, {index[1:]}')


def tra(text, labels=LABELS):
    def write(path):
        path.write_text(text)
        path.with_suffix(".lab").write_text(labels)

    return write


def bomb_of_labels(path):
    path.write_text("dtmc\n0 0 1\n")
    billion_lines(path.with_suffix(".lab.gz"))


def a_label_for_each_state(path):
    path.write_text(HEADER + "".join(f"state {s} s{s}\naction 0\n0 : 1\n" for s in range(50_000)))


def many_declared_labels(path):
    edges = "".join(f"{state} 0 1\n" for state in range(50_000))
    tra(f"dtmc\n{edges}", "#DECLARATION\n" + " ".join(f"l{n}" for n in range(50_000)) + "\n#END\n")(path)


def one_array_under_many_names(path):
    write_model(path, haddad_monmege(3))
    with h5py.File(path, "r+") as file:
        zeros = file.create_dataset("labels/zeros", data=np.zeros(10**7, bool), compression="gzip")
        for number in range(200):
            file[f"labels/{number}"] = zeros


SPARSE = {"GNU.sparse.map": "0,0", "GNU.sparse.size": str(10**12)}
CASES = {
    "blank.drn.gz": (billion_lines, "expands to over"),
    "blank.drn.xz": (billion_lines, "expands to over"),
    "tar.drn.gz": (lambda path: billion_lines(path, tar_header(10**9)), "expands to over"),
    "blank.umb": (lambda path: billion_lines(path, tar_header(10**9)), "expands to over"),
    "labels.tra": (bomb_of_labels, "expands to over"),
    "plain.drn": (lambda path: path.write_bytes(MILLION_LINES * 40), "has no @model section"),
    "letters.drn.gz": (
        lambda path: path.write_bytes(gzip.compress(b"a\n" * 10**6) * 8 + gzip.compress(b"@model")),
        "has no @model section",
    ),
    "colons.drn": (
        lambda path: path.write_text(f"{HEADER}state 0\naction 0\n{':' * 10**7}"),
        'line 5: expected "SUCCESSOR',
    ),
    "deep.umb": (nested(900), "nested more than 32 deep"),
    "deeper.umb": (nested(10**6), "nested more than 32 deep"),
    "long.umb": (lambda path: with_index(path, lambda index: index + " " * 10**7), "at most 8,388,608"),
    "count.umb": (
        lambda path: with_index(path, lambda index: index.replace('es": 7', 'es": 7000000000000')),
        "claims 7000000000001 entries",
    ),
    "sparse.umb": (
        lambda path: path.write_bytes(tar_header(0, **SPARSE) + bytes(1024)),
        "does not hold them",
    ),
    "name.umb": (lambda path: path.write_bytes(tar_header(10**12, tarfile.GNUTYPE_LONGNAME)), "not a tar"),
    "names.umb": (lambda path: path.write_bytes(tar_header(0, tarfile.GNUTYPE_LONGNAME) * 2000), "not a tar"),
    "entries.umb": (lambda path: path.write_bytes(tar_header(0) * 30_001), "over 30,000 entries"),
    "count.tra": (tra("2000000000 1\n0 0 1\n"), "the header claims 2000000000 states"),
    "state.tra": (tra("dtmc\n0 2000000000 1\n"), "has a state outside"),
    "digits.tra": (tra("dtmc\n0 0 1\n", "1" * 10**6), "must declare its labels"),
    "labels.drn": (a_label_for_each_state, "50,000 labels for 50,000 states"),
    "declared.tra": (many_declared_labels, "50,000 labels for 50,000 states"),
    "links.h5": (one_array_under_many_names, "its arrays expand to 2,010,"),
}


@pytest.mark.parametrize("alias", ["1.5", "true", '"other"'])
def test_an_alias_must_be_text_and_must_not_hide_another_label(tmp_path, alias):
    with_index(path := tmp_path / "g.umb", lambda index: index.replace(': "unsafe"', f": {alias}"))
    with pytest.raises(InputError, match=r"g\.umb: index\.json gives the label .* the alias"):
        read_model(path)


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    """One process reads them all, since it takes longer to start than to refuse."""
    folder = tmp_path_factory.mktemp("outsized")
    write_model(folder / "warm.drn", haddad_monmege(3))
    read_model(folder / "warm.drn")  # so that the capped process need not compile
    for name, (write, _) in CASES.items():
        write(folder / name)
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # each reserves memory
    ran = subprocess.run(
        [sys.executable, "-c", READ, *(folder / name for name in CASES)],
        preexec_fn=cap,
        env=os.environ | threads | {"ARROW_DEFAULT_MEMORY_POOL": "system"},
        capture_output=True,
        text=True,
    )
    return dict.fromkeys(CASES, ran.stderr) | dict(zip(CASES, ran.stdout.splitlines(), strict=False))


@pytest.mark.parametrize("name", CASES)
def test_an_outsized_file_is_refused_within_the_caps(messages, name):
    assert messages[name].startswith(f'"{name.partition(".")[0]}.')
    assert CASES[name][1] in json.loads(messages[name])
