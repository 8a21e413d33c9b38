"""Fuzz the parsers of poses and intrinsics: `python -m tests.fuzz.poses SECONDS`. It needs atheris.

Any text must give usable poses or an InputError, without a warning. Findings go to the temporary folder.
"""

import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["foldseal.studies.scene"]):
    from foldseal.errors import InputError
    from foldseal.studies.scene.intrinsics import parse_intrinsics
    from foldseal.studies.scene.poses import parse_poses

MATRIX = "0 -1 0 1.5\n1 0 0 -2e1\n0 0 1 3\n0 0 0 1\n"
SEEDS = (
    "# a walk\ntx ty tz qx qy qz qw\n1 2 3 0 0 0 1\nnan\n",
    '1.5e9,"1",2,3,0,0.6,0,0.8\n',
    "1,5;2;3;0;0,6;0;0,8\n",
    "0 -1 0 1e30 1 0 0 2 0 0 1e-30 3\n",
    MATRIX.replace("\n", " "),
    MATRIX + "-inf -1.#INF -inf -inf\n" * 4,
    f"0 0 1\n{MATRIX}1 1 2\n{MATRIX}",
    "525 0 319.5\n0 525 239.5\n0 0 1\n",
)
CONVENTIONS = (
    {"poses": "camera_to_world", "quaternion": "xyzw", "position_scale": 0.001},
    {"poses": "world_to_camera", "quaternion": "wxyz", "position_scale": 1000},
)


def try_one(content):
    """As text, and as doubles: a mutation of text seldom makes an extreme number."""
    numbers = np.frombuffer(content, count=len(content) // 8).tolist()
    for text in (content.decode(errors="replace"), *(" ".join(map(repr, numbers[:n])) for n in (7, 9, 12))):
        try_text(text)


def try_text(text):
    with suppress(InputError):
        parse_intrinsics(text, "intrinsics.txt")
    for settings in CONVENTIONS:
        with suppress(InputError):
            for pose in parse_poses(text, "pose.txt", settings):
                assert pose.shape == (4, 4)
                if not np.isnan(pose).all():
                    assert np.isfinite(pose.astype(np.float32) ** 2).all()  # as a model will take it
                    assert np.allclose(pose[3], [0, 0, 0, 1])


def main(seconds):
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_text(seed)
        limits = [f"-max_total_time={seconds}", "-timeout=5", "-max_len=1024"]
        atheris.Setup([sys.argv[0], corpus, *limits, f"-artifact_prefix={tempfile.gettempdir()}/"], try_one)
        atheris.Fuzz()


if __name__ == "__main__":
    main(int(sys.argv[1]))
