"""Certified bounds on the probability that a frozen policy reaches an unsafe state. It needs no torch.

docs/reference/reachability.md gives the meaning of the bounds and the argument for them.
"""

from foldseal.reachability.chain import Chain, Roundoff, induce
from foldseal.reachability.graph import Graph
from foldseal.reachability.policy import Policy
from foldseal.reachability.risk import Risk, reach
from foldseal.reachability.rounding import Bounds

__all__ = ["Bounds", "Chain", "Graph", "Policy", "Risk", "Roundoff", "induce", "reach"]
