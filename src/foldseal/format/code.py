"""The code that a job ran, as its receipt and its key have it."""

from msgspec import Struct, structs

ANY_BUILD = "+*"
"""It ends the version of a library that counts by its release alone. The receipt then names the build."""


class Code(Struct, frozen=True):
    calls: dict[str, str]
    """The `module:function` references, by role."""
    files: dict[str, str]
    """The digests of what counts by content."""
    libraries: dict[str, str]
    """The versions of the rest."""
    python: str

    def with_any_build(self, library: str) -> "Code":
        if library not in self.libraries:
            return self
        return structs.replace(self, libraries=self.libraries | {library: any_build(self.libraries[library])})

    @property
    def own_files(self) -> dict[str, str]:
        """Those that are the user's."""
        foldseals = ("foldseal/", "foldseal:")
        return {name: digest for name, digest in self.files.items() if not name.startswith(foldseals)}

    @property
    def calls_own_code(self) -> bool:
        """Whether any function is the user's. `summarize` only names the kind's declaration."""
        return not all(call.startswith("foldseal.") for role, call in self.calls.items() if role != "kind")


def any_build(version: str) -> str:
    return version.partition("+")[0] + ANY_BUILD
