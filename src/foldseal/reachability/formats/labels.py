"""Sets of states, named by their labels: `done & !ok`."""

import re
from collections.abc import Mapping

import numpy as np

from foldseal.errors import InputError, suggest
from foldseal.reachability.rounding import Mask

_TOKEN = re.compile(r'"[^"]*"|[&|!()"]|[^&|!()"\s](?:[^&|!()"]*[^&|!()"\s])?')
_MOST_DEPTH = 50

_FREE_LABELS = 256
_MOST_FLAGS = 1 << 28


def check_label_count(name: str, labels: int, states: int) -> None:
    """Each label takes a byte for every state, however few states have it."""
    if labels > _FREE_LABELS and labels * states > _MOST_FLAGS:
        raise InputError(
            f"{name} has {labels:,} labels for {states:,} states, and at most "
            f"{max(_FREE_LABELS, _MOST_FLAGS // states):,} can be read. Export only those that you need."
        )


def select(expression: str, labels: Mapping[str, Mask]) -> Mask:
    """The states that satisfy `expression`. `!` binds most tightly, then `&`, then `|`."""
    if expression in labels:
        return labels[expression]
    tokens = [*reversed(_TOKEN.findall(expression))]

    def expected(what: str) -> InputError:
        found = f"found {tokens[-1]}" if tokens else "it ends"
        return InputError(
            f"In the label `{expression[:200]}`, expected {what}, but {found}. "
            'Join labels with &, | and !, as in done & !(ok | "a&b").'
        )

    def take(token: str) -> bool:
        return tokens[-1:] == [token] and bool(tokens.pop())

    def either(depth: int) -> Mask:
        mask = both(depth)
        while take("|"):
            mask = mask | both(depth)
        return mask

    def both(depth: int) -> Mask:
        mask = single(depth)
        while take("&"):
            mask = mask & single(depth)
        return mask

    def single(depth: int) -> Mask:
        if depth > _MOST_DEPTH:
            raise InputError(f"The label is nested more than {_MOST_DEPTH} deep. Simplify it.")
        if take("!"):
            return ~single(depth + 1)
        if take("("):
            mask = either(depth + 1)
            if not take(")"):
                raise expected("a closing parenthesis")
            return mask
        if not tokens or tokens[-1] in ("&", "|", ")", '"'):
            raise expected("a name")
        name = tokens.pop().strip('"')
        if name not in labels:
            raise InputError(f'No state is labelled "{name}". {suggest(name, labels)}')
        return np.asarray(labels[name])

    mask = either(0)
    if tokens:
        raise expected("& or |")
    return mask
