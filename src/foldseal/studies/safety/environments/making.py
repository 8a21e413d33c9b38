"""What a study's `source` names, made anew in each job that plays it."""

import gymnasium

from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.provenance.importing import resolve
from foldseal.studies.safety.settings import OwnSource


def make(source: OwnSource) -> object:
    """Raises `InputError` unless the source names just one thing, which takes its arguments."""
    name = source["own"] or source["gymnasium"]
    if not name or (source["own"] and source["gymnasium"]):
        raise InputError("source needs one of game, gymnasium and own.")
    limit: Json = {"max_episode_steps": source["steps"]} if source["steps"] else {}
    try:
        if source["own"]:
            return resolve(name)(**source["with"])
        return gymnasium.make(name, **limit | source["with"])
    except (gymnasium.error.Error, TypeError, KeyError) as error:
        raise InputError(f"{name} cannot be made with source.with: {error!r}") from error
