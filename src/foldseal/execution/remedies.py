"""What to add to an error in the user's code: where it arose, and any remedy that the fence calls for."""

import os
import traceback
from collections.abc import Collection

from foldseal.errors import causes
from foldseal.execution.fence import Fence
from foldseal.execution.system import SHARED_MEMORY

_SIGNS = ("permission denied", "no such file", "offline", "couldn't connect")


def add_place(error: BaseException, modules: Collection[str]) -> None:
    """Note the innermost line of the user's `modules` that led to it, if there is one."""
    for cause in causes(error):
        frames = [frame for frame in traceback.extract_tb(cause.__traceback__) if frame.filename in modules]
        if frames:
            file, frame = os.path.relpath(frames[-1].filename), frames[-1]
            error.add_note(f"  {file}, line {frame.lineno}, in {frame.name}:\n    {frame.line}")
            return


def add_remedy(error: BaseException, fence: Fence, hidden: Collection[str]) -> None:
    """For what the fence causes out of the hook's sight. `hidden` are the variables that the job lacks."""
    text = " ".join(map(str, causes(error))).lower()
    if isinstance(error, KeyError) and str(name := next(iter(error.args), "")) in hidden:
        error.add_note(f"A job does not see the variable {name} unless options.environment declares it.")
    elif "options.inputs" not in text and any(sign in text for sign in _SIGNS):
        error.add_note(
            "A job can read only its own data, its code and what options.inputs declares, such as hf://NAME "
            "for a model in the Hugging Face cache. It has an empty home folder and no network."
        )
        if fence.guards_within(SHARED_MEMORY):
            error.add_note(
                f"While the study or its source lies in {SHARED_MEMORY}, a job cannot make shared memory, as "
                "a DataLoader's workers do. Move them elsewhere."
            )
