"""Errors that the fence causes out of the hook's sight, in a library that knows nothing of the remedy."""

from collections.abc import Collection

from foldseal.execution.fence import Fence
from foldseal.execution.system import SHARED_MEMORY

_SIGNS = ("permission denied", "no such file", "offline", "couldn't connect")


def add_remedy(error: BaseException, fence: Fence, hidden: Collection[str]) -> None:
    """`hidden` are the user's variables that the job does not see."""
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    text = " ".join(map(str, chain)).lower()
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
