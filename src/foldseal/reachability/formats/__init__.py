"""Graphs and policies in files."""

from foldseal.reachability.formats.files import read_model, write_model
from foldseal.reachability.formats.model import Model
from foldseal.reachability.formats.policies import read_policy, write_policy

__all__ = ["Model", "read_model", "read_policy", "write_model", "write_policy"]
