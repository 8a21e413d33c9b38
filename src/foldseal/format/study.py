"""`study.json`: a study with every default filled in."""

from msgspec import Struct

from foldseal.files import Json


class Override(Struct, frozen=True, omit_defaults=True):
    """Other options for one fold of one arm."""

    arm: str
    fold: int
    options: Json
    part: str | None = None
