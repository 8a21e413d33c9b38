"""How the columns of `compare.subgroups` are named, in the cohort and in the groups of a summary."""

_SUBGROUP = "subgroup "


def subgroup_column(label: str) -> str:
    """The cohort's column for one of `compare.subgroups`. It holds each item's subgroup as text."""
    return _SUBGROUP + label


def subgroup_of(column: str) -> str | None:
    """The label that a column of subgroups is for. None for any other column."""
    return column.removeprefix(_SUBGROUP) if column.startswith(_SUBGROUP) else None
