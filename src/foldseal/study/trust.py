"""Which code a sealed study would run that is not foldseal's own."""

import re
from collections.abc import Iterable, Iterator, Mapping

from foldseal.format.options import Hook, common_options
from foldseal.format.study import Settings
from foldseal.study.kind import Kind

_HARMLESS_HOOKS = ("foldseal.training.hooks:Cosine", "foldseal.training.hooks:Plateau")
_TORCHS = re.compile(r"torch\.optim\.lr_scheduler:[A-Z]\w+")


def references(keys: Iterable[str], settings: Mapping[str, object]) -> dict[str, str]:
    """Each `module:name` under these keys of `settings`, by its place."""
    found: dict[str, str] = {}
    for key in keys:
        if isinstance(value := settings.get(key), dict):
            found |= {f"{key}.{name}": reference for name, reference in value.items()}
        elif value:
            found[key] = str(value)
    return found


def foreign_code(kind: Kind, study: Settings) -> Iterator[str]:
    """Every reference in the study, but those to foldseal's own hooks and to torch's schedules."""
    for scope in (*study.sources.values(), study.evaluate, *study.every_options()):
        yield from references(kind.code, scope).values()
    for options in study.every_options():
        common = common_options(options)
        yield from (hook.use for hook in common.hooks if hook.use not in _HARMLESS_HOOKS)
        if isinstance(common.rate_schedule, Hook) and not _TORCHS.fullmatch(common.rate_schedule.use):
            yield common.rate_schedule.use
