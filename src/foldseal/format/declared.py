"""`options.inputs` and `options.environment`. A kind may have taken either name for an option of its own."""

from typing import Any

from foldseal.files import Json

NAMES = ("inputs", "environment")


def alias(name: str) -> str:
    """What the option is called in such a kind."""
    return f"declared_{name}"


def key_of(name: str, options: Json) -> str:
    return alias(name) if alias(name) in options else name


def declared(name: str, options: Json) -> Any:
    """Of an arm's whole options."""
    return options[key_of(name, options)]


def inputs_of(study: Json) -> list[str]:
    """What any arm, override or gate declares. Before format 4, which has `publish.items`, none could."""
    if "items" not in study["publish"]:
        return []
    arms = list(study["arms"].values())
    changes = [each["options"] for name in ("overrides", "gates") for each in study.get(name, ())]
    return sorted(
        {each for options in (*arms, *changes) for each in options.get(key_of("inputs", arms[0]), ())}
    )
