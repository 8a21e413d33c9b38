import gzip
import io
import json
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import stormpy

from foldseal.errors import InputError
from foldseal.reachability import Graph, reach
from foldseal.reachability.formats import Model, read_model, read_policy, write_model
from foldseal.reachability.graph import ARRAYS
from tests.project import Project
from tests.reachability.chains import haddad_monmege

EXAMPLES = Path(stormpy.__file__).parent / "examples/files"

DRN = """\
// a comment
@type: MDP
@parameters

@reward_models
cost time
@nr_states
3
@nr_choices
4
@model
state 0 [1, 2] init "two words"
//[x=0]
\taction east [0, 1]
\t\t1 : 1/4
\t\t2 : 7.5e-1
\taction 1
\t\t0 : 1
state 1 unsafe
\taction 0
\t\t1 : 1
state 2
\taction 0
\t\t2 : 1
"""
STORM = (
    "mdp\n0 0 1 0.25\n0 0 2 .75\n0 1 0 1\n1 0 1 1\n2 0 2 1\n",
    "#DECLARATION\ninit unsafe\n#END\n0 init\n1 unsafe\n",
)
PRISM = (
    "3 4 5\n2 0 2 1\n0 0 1 0.25 east\n0 0 2 0.75 east\n0 1 0 1\n1 0 1 1\n",
    '0="init" 1="unsafe"\n0: 0\n1: 1\n',
)


def saved(tmp_path, text, labels=None):
    path = tmp_path / ("g.drn" if labels is None else "g.tra")
    path.write_text(text, newline="")
    (tmp_path / "g.lab").write_text(labels or "", newline="")
    return path


def contents(model):
    arrays = [getattr(model.graph, name).tolist() for name in ARRAYS]
    return arrays, model.label("unsafe").tolist(), model.initial().tolist()


@pytest.mark.parametrize("texts", [(DRN,), STORM, PRISM])
@pytest.mark.parametrize(
    "respell", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"), str.rstrip]
)
def test_each_text_format(tmp_path, texts, respell):
    arrays = [[0, 2, 3, 4], [0, 2, 3, 4, 5], [1, 2, 0, 1, 2], [0.25, 0.75, 1, 1, 1]]
    assert contents(read_model(saved(tmp_path, *map(respell, texts)))) == (arrays, [0, 1, 0], [1, 0, 0])


@pytest.mark.parametrize("name", ["g.h5", "g.umb", "g.drn", "g.drn.gz"])
def test_what_is_written_reads_back_bit_for_bit(tmp_path, name):
    model = read_model(saved(tmp_path, DRN.replace("1/4", "1/3").replace("7.5e-1", "2/3")))
    write_model(tmp_path / "out" / name, model)
    again = read_model(tmp_path / "out" / name)
    assert contents(again) == contents(model)
    assert again.label("two words").tolist() == [1, 0, 0]


@pytest.mark.parametrize("name", ["g.h5", "g.umb", "g.drn"])
def test_missing_mass_survives_a_round_trip(tmp_path, name):
    graph = Graph(
        [0, 1, 1, 2], [0, 3, 4], [2, 1, 2, 2], [0.25, 0.25, 0.25, 1]
    )  # state 1 has no action at all
    write_model(tmp_path / name, Model(graph, {"unsafe": np.arange(3) == 2}, np.eye(3)[0]))
    model = read_model(tmp_path / name)
    risk = reach(model.graph, model.label("unsafe"), model.initial())
    assert (risk.eventual, risk.converged) == (pytest.approx((0.5, 1)), False)


COIN = (
    "dtmc\nmodule coin s : [0..2];\n[] s=0 -> 0.25 : (s'=1) + 0.75 : (s'=2);\n[] s>0 -> true;\nendmodule\n"
    'label "unsafe" = s=1;\n'
)


@pytest.mark.parametrize("compression", ["gz", "xz"])
def test_a_compressed_drn_is_a_tar_to_storm(tmp_path, compression):
    (tmp_path / "coin.pm").write_text(COIN)
    built = stormpy.build_model(stormpy.parse_prism_program(tmp_path / "coin.pm"))
    stormpy.io.export_to_drn(built, tmp_path / "coin.drn")
    with tarfile.open(path := tmp_path / f"coin.drn.{compression}", f"w:{compression}") as archive:
        archive.add(tmp_path / "coin.drn", "coin.drn")
    assert stormpy.build_model_from_drn(path).nr_states == 3
    model = read_model(path)
    assert reach(model.graph, model.label("unsafe"), model.initial()).eventual == pytest.approx((0.25, 0.25))

    write_model(ours := tmp_path / "ours.drn.gz", model)
    query = stormpy.parse_properties('P=? [F "unsafe"]')[0]
    assert stormpy.model_checking(stormpy.build_model_from_drn(ours), query).get_value(0) == 0.25


def test_plain_gzip_is_read_and_an_archive_of_two_files_is_not(tmp_path):
    plain, path = saved(tmp_path, DRN), tmp_path / "g.drn.gz"
    path.write_bytes(gzip.compress(plain.read_bytes()))
    assert contents(read_model(path)) == contents(read_model(plain))
    with tarfile.open(path, "w:gz") as archive:
        archive.add(plain, "one.drn")
        archive.add(plain, "two.drn")
    with pytest.raises(InputError, match="an archive of 2 files"):
        read_model(path)


def test_lines_keep_their_numbers_in_a_long_file(tmp_path):
    padding = "\n// nothing\r\n" * 200_000
    with pytest.raises(InputError, match="line 400015: "):
        read_model(saved(tmp_path, padding + DRN.replace("1/4", "a")))
    (path := tmp_path / "g.drn").write_bytes((padding + DRN.replace("east", "é")).encode("latin-1"))
    with pytest.raises(InputError, match="line 400014: the text is not UTF-8"):
        read_model(path)


@pytest.mark.parametrize("rate", [0.25, 3])
def test_the_rates_of_a_ctmc_are_not_missing_mass(tmp_path, rate):
    """One row in ten sums to 1 by chance, and the twenty deadlocks have their loops."""
    rows = [f"{state} {state + 1} {rate if state else 1}" for state in range(10)]
    edges = "\n".join([*rows, *(f"{state} {state} 1" for state in range(10, 30))]) + "\n"
    labels = '0="init" 1="unsafe"\n0: 0\n10: 1\n'
    with pytest.raises(InputError, match=rf"line 3: this row sums to {rate}, and 1 of the 10 .* CTMC"):
        read_model(saved(tmp_path, "30 30\n" + edges, labels))
    with pytest.raises(InputError, match="says that it is a CTMC"):
        read_model(saved(tmp_path, "# Transitions (CTMC)\n30 30\n" + edges, labels))
    for header in ("dtmc\n", "# Transitions (DTMC)\n30 30\n") if rate < 1 else ():
        model = read_model(saved(tmp_path, header + edges, labels))
        assert reach(model.graph, model.label("unsafe"), 0).eventual == pytest.approx((rate**9, 1))


@pytest.mark.parametrize("rows", ["0 1 0.5\n1 2 1\n", "0 1 0.99\n1 2 0.999\n"])
def test_some_missing_mass_is_no_sign_of_a_ctmc(tmp_path, rows):
    assert read_model(saved(tmp_path, f"3 3\n{rows}2 2 1\n", PRISM[1])).graph.deficits()[0] > 0


def test_storms_own_files_of_an_mdp(tmp_path):
    built = stormpy.build_model_from_explicit(EXAMPLES / "mdp/two_dice.tra", EXAMPLES / "mdp/two_dice.lab")
    stormpy.io.export_to_drn(built, tmp_path / "dice.drn")
    stormpy.io.export_to_umb(built, tmp_path / "dice.umb")
    for path in (EXAMPLES / "mdp/two_dice.tra", tmp_path / "dice.drn", tmp_path / "dice.umb"):
        model = read_model(path)
        counts = np.diff(model.graph.choices)[:, None]
        risk = reach(model.graph, model.label("seven"), model.initial(), (np.arange(2) < counts) / counts)
        assert risk.eventual == pytest.approx((1 / 6, 1 / 6))
        write_model(tmp_path / "ours.umb", model)
        assert stormpy.build_model_from_umb(tmp_path / "ours.umb").nr_choices == built.nr_choices


@pytest.mark.parametrize(
    ("texts", "old", "new", "message"),
    [
        ((DRN,), "1/4", "-0.25", r"g\.drn, line 15: State 0, action 0 has the probability -0\.25"),
        ((DRN,), "1/4", "nan", "line 15: .* nan"),
        ((DRN,), "1/4", "1/0", "line 15: .* inf"),
        ((DRN,), "1/4", "0,25", 'line 15: "0,25" is not a number'),
        ((DRN,), "1/4", "0.3", r"line 15: .* sum to 1\.05, over 1"),
        ((DRN,), "0 : 1", "3 : 1", "line 18: State 0, action 1 leads to state 3"),
        ((DRN,), "0 : 1", "0 1", 'line 18: expected "SUCCESSOR : PROBABILITY"'),
        ((DRN,), "states\n3", "states\n99999999999", "@nr_states is 99999999999, but the file holds 3"),
        ((DRN,), "state 2", "state 7", "line 22: expected state 2"),
        ((DRN,), "unsafe\n\taction 0", "unsafe", "line 20: expected a state, then an action"),
        ((DRN,), "MDP", "CTMC", "must be a DTMC or an MDP"),
        ((DRN,), "2 : 1\n", "2 : 0.", "truncated"),
        ((DRN,), "1/4", "0.2500000002", "line 15: .* If they were rounded, give more digits"),
        (STORM, "mdp", "ctmc", "says that it is a CTMC"),
        (STORM, "mdp", "ma", 'must begin with "dtmc" or "mdp"'),
        (STORM, "0 1 0 1", "0 1 99999999999 1", "line 4: .* has a state outside"),
        (STORM, "0 1 0 1", "0 99999999999 0 1", "line 4: State 0 has no action 99999999999"),
        (STORM, "0 1 0 1", "0 1 -1 1", "line 4: .* leads to state -1"),
        (STORM, "1 unsafe\n", "1 risky\n", r'g\.lab, line 5: the label "risky" is not declared'),
        (STORM, "1 unsafe\n", "9 unsafe\n", 'gives "unsafe" to state 9'),
        (STORM, "1 unsafe\n", "1", r"g\.lab, line 5: the file is truncated"),
        (PRISM, "1: 1\n", "1:", "line 3: the file is truncated"),
        (PRISM, "3 4 5", "3 4 6", "line 1: the header claims 6 edges, but the file holds 5"),
        (PRISM, "3 4 5", "99999999999 4 5", "line 1: the header claims 99999999999 states"),
        (PRISM, "3 4 5", "3 5 5", "claims 5 choices"),
        (PRISM, "0 1 0 1", "0 1 0 1.5", r"line 5: State 0, action 1 .* over 1"),
    ],
)
def test_bad_text_is_refused_with_its_line(tmp_path, texts, old, new, message):
    with pytest.raises(InputError, match=message):
        read_model(saved(tmp_path, *(text.replace(old, new) for text in texts)))


@pytest.mark.parametrize("name", ["g.h5", "g.umb", "g.umb.gz", "g.drn", "g.drn.gz"])
def test_a_file_cut_anywhere_is_refused_or_has_lost_nothing(tmp_path, name):
    model, path = haddad_monmege(3), tmp_path / name
    write_model(whole := tmp_path / name.removesuffix(".gz"), model)
    content = gzip.compress(whole.read_bytes()) if name.endswith(".gz") else whole.read_bytes()
    expected, refused = contents(read_model(whole)), 0
    for length in np.linspace(0, len(content) - 1, 200, dtype=int):
        path.write_bytes(content[:length])
        try:
            assert contents(read_model(path)) == expected
        except InputError:
            refused += 1
    assert refused > 100


def test_binary_headers_that_claim_too_much(tmp_path):
    for name in ("g.h5", "g.umb"):
        write_model(tmp_path / name, haddad_monmege(3))
    with h5py.File(tmp_path / "g.h5", "r+") as file:
        del file["probabilities"]
        file.create_dataset("probabilities", (10**12,), "f8", chunks=(1024,))
    with pytest.raises(InputError, match="/probabilities claims 1000000000000 entries"):
        read_model(tmp_path / "g.h5")

    with tarfile.open(tmp_path / "g.umb") as archive:
        index = json.load(archive.extractfile("index.json"))
    index["transition-system"] |= {"#states": 10**12, "#choices": 10**12}
    with tarfile.open(tmp_path / "g.umb", "a") as archive:
        member = tarfile.TarInfo("index.json")
        member.size = len(content := json.dumps(index).encode())
        archive.addfile(member, io.BytesIO(content))
    with pytest.raises(InputError, match=r"claims 1000000000001 entries for choice-to-branches\.bin"):
        read_model(tmp_path / "g.umb")


@pytest.mark.parametrize(
    "text",
    [
        "0.25,0.75\n1,0\n",
        "\ufeffMy policy\nleft;right\r\n0,25;0,75\r\n;\r\n1;0",
        '"0.25"\t"0.75"\n1\t0',
        ".25 .75\n1 0",
    ],
)
def test_a_policy_as_people_save_it(tmp_path, text):
    (tmp_path / "policy.csv").write_text(text, newline="")
    assert read_policy(tmp_path / "policy.csv").joint(0, 2).tolist() == [[0.25, 0.75], [1, 0]]


def test_a_header_of_numbers_is_skipped_and_a_bad_first_row_is_not(tmp_path):
    (tmp_path / "policy.csv").write_text("0,1,2\n0,1,0\n")
    assert read_policy(tmp_path / "policy.csv").states == 1
    (tmp_path / "policy.csv").write_text("n/a,0.5\n0,1\n")
    with pytest.raises(InputError, match=r"line 1: .*n/a"):
        read_policy(tmp_path / "policy.csv")


def test_the_command(tmp_path):
    project = Project(tmp_path)
    saved(tmp_path, DRN)
    np.save(tmp_path / "policy.npy", np.float32([[0.5, 0.5], [1, 0], [1, 0]]))
    arguments = ["reach", "g.drn", "--policy", "policy.npy", "--label", "unsafe", "--horizons", "2", "1"]
    found = json.loads(project.foldseal(*arguments, "--json", "--export", "chain.umb").output)
    assert found["eventual"] == pytest.approx({"lower": 0.25, "upper": 0.25})
    assert [bounds["upper"] for bounds in found["horizons"].values()] == pytest.approx([1 / 8, 3 / 16])
    assert (found["converged"], found["fixed_point"]) == (True, True)
    assert found["seconds"].keys() >= {"read", "finite", "eventual"}

    assert (
        "ever       1.0    1.0\n1 of 3 states have that label.\nConverged"
        in project.foldseal("reach", "chain.umb", "--start", "1").output
    )
    assert (
        'Did you mean "unsafe"?'
        in project.foldseal("reach", "chain.umb", "--label", "unsave", expect=2).output
    )
    combined = project.foldseal("reach", "chain.umb", "--label", "!init & !unsafe", "--json").output
    assert json.loads(combined)["eventual"] == pytest.approx({"lower": 0.75, "upper": 0.75})
    assert "needs a policy" in project.foldseal("reach", "g.drn", expect=2).output
    assert "would overwrite" in project.foldseal(*arguments, "--export", "g.drn", expect=2).output


def test_the_command_over_all_policies(tmp_path):
    """State 0 may stay, or go on with a risk of ¼ or of ½."""
    project = Project(tmp_path)
    (tmp_path / "g.tra").write_text(
        "mdp\n0 0 0 1\n0 1 1 0.25\n0 1 2 0.75\n0 2 1 0.5\n0 2 2 0.5\n1 0 1 1\n2 0 2 1\n"
    )
    (tmp_path / "g.lab").write_text("#DECLARATION\ninit unsafe\n#END\n0 init\n1 unsafe\n")
    assert (
        "Pmin(unsafe)  lower  upper\never          0.0    0.0"
        in project.foldseal("reach", "g.tra", "--over", "min").output
    )
    for more in ([], ["--horizons", "3"]):
        project.foldseal(
            "reach", "g.tra", "--over", "max", "--save-policy", "worst.npy", "--export", "worst.umb", *more
        )
        found = json.loads(project.foldseal("reach", "g.tra", "--policy", "worst.npy", "--json").output)
        assert (found["eventual"] or found["horizons"]["3"])["upper"] == pytest.approx(0.5)
    assert json.loads(project.foldseal("reach", "worst.umb", "--json").output)["eventual"][
        "lower"
    ] == pytest.approx(0.5)
    assert "needs --over" in project.foldseal("reach", "g.tra", "--save-policy", "p.npy", expect=2).output
