"""The text of poses and of intrinsics, as tools write it and as people edit it."""

import numpy as np
import pytest

from foldseal.errors import InputError
from foldseal.studies.scene.intrinsics import parse_intrinsics
from foldseal.studies.scene.poses import parse_poses

pytestmark = pytest.mark.filterwarnings("error")

PLAIN = {"poses": "camera_to_world", "quaternion": "xyzw", "position_scale": 1}
TURNED = [[-1, 0, 0, 1.5], [0, -1, 0, -2], [0, 0, 1, 3], [0, 0, 0, 1]]
MATRIX = "-1 0 0 1.5\n0 -1 0 -2\n0 0 1 3\n0 0 0 1\n"


def poses(text, **settings):
    return parse_poses(text, "pose.txt", PLAIN | settings)


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        MATRIX + "\n",
        "0 0 1\n" + MATRIX,
        "# frame 7\n" + MATRIX.replace(" ", "\t ").replace("\n", "\t\n"),
        MATRIX.replace(" ", ", "),
        MATRIX.replace(".", ",").replace("-", "−"),
        MATRIX.replace("\n", " ") + "\n",
        "1.5e9 1.5e+000 -2 3 0 0 1 0\n",
        "1.5 -2 3, 0 0 1 0\n",
        "1,5;-2;3;0;0;1;0;;\n;;;\n",
        '"1,5","-2",3,0,0,1,0,\n',
        '"1.5" "-2" "3" "0" "0" "1" "0"\n',
    ],
)
def test_each_spelling_gives_the_same_poses(text):
    np.testing.assert_allclose(poses("Exported 2024-01-31 12:00\n" + 3 * text), [TURNED] * 3, atol=1e-12)


@pytest.mark.parametrize("lost", ["-inf", "nan", "-1.#INF", "-nan(ind)"])
@pytest.mark.parametrize(("head", "kept"), [("", MATRIX), ("0 0 1\n", MATRIX), ("", "1.5 -2 3 0 0 1 0\n")])
def test_a_lost_pose_keeps_its_place(lost, head, kept):
    blank = "".join(" ".join([lost] * len(line.split())) + "\n" for line in kept.splitlines())
    first, second = poses(head + blank + head + kept)
    assert np.isnan(first).all()
    np.testing.assert_allclose(second, TURNED, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MATRIX + MATRIX[:21], "ends within the matrix that starts on line 5"),
        (MATRIX.replace("0 0 0 1\n", "") * 4, "line 1, is no pose: the last row of its matrix is -1 0 0 1.5"),
        ("-1 0 0 0\n0 -1 0 0\n0 0 1 0\n1.5 -2 3 1\n", "with the position in the last column"),
        (f"0 0 1\n{MATRIX}{MATRIX}", "line 6, has 4 numbers where 3 are due"),
        (MATRIX.replace(" -2", ""), "line 2, has 3 numbers where 4 are due"),
        ("0 1 2 3 0 0 0 1\n1 2 3 0 0 0 1\n", "line 2, has 7 numbers, but line 1 has 8"),
        ("9,1,,3,0,0,0,1\n", "line 1, holds an empty cell"),
        ("1,500 2.5 3 0 0 0 1\n", 'line 1 holds "1,500", but line 1 holds "2.5"'),
        ("1_0 2 3 0 0 0 1\n", 'line 1, holds "1_0", which is no number'),
        ("x,y,z\n9,about 1,2,3,0,0,0,1\n", 'line 2, holds "9,about"'),
        ("#DIV/0!,2,3,0,0,0,1\n", 'line 1, holds "#DIV/0!"'),
        ("0 0 0 1 4 5 6\n", "no quaternion"),
    ],
)
def test_what_is_no_pose_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=f"pose.txt.*{message}"):
        poses(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 -1 0 1e30 1 0 0 2 0 0 1e-30 3\n", "an entry of 1e"),
        ("1e308 2 3 0 0 0 1\n", "an entry of inf"),
        ("1 2 3 1e200 0 0 1\n", "no quaternion"),
        ("0 -1 0 1 1 0 0 2 0 0 1e-300 3\n", "cannot be inverted"),
    ],
)
def test_what_fuzzing_found_is_refused_without_a_warning(text, message):
    with pytest.raises(InputError, match=message):
        poses(text, poses="world_to_camera", position_scale=0.001)


@pytest.mark.parametrize(
    "text",
    [
        "525 520 319.5 239.5",
        "fx,fy,cx,cy\n525,520,319.5,239.5\n",
        "525\n520\n319.5  # cx\n239.5\n",
        "525 0 319.5\n0 520 239.5\n0 0 1\n",
        "525 0 319.5 0\n0 520 239.5 0\n0 0 1 0\n0 0 0 1\n",
    ],
)
def test_intrinsics_are_four_numbers_or_a_matrix(text):
    assert parse_intrinsics(text, "intrinsics.txt") == (525, 520, 319.5, 239.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# cx cy fx fy\n319.5 239.5 525 520", "names its numbers cx, cy, fx, fy"),
        ("525 0 0\n0 520 0\n319.5 239.5 1\n", "319.5 in row 3, column 1"),
        ("525 2 319.5\n0 520 239.5\n0 0 1\n", "2 in row 1, column 2"),
        ("640 480 525 520 319.5 239.5", "has 6 numbers"),
    ],
)
def test_other_intrinsics_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_intrinsics(text, "intrinsics.txt")
