"""Finite-horizon fitted Q: from logged choices among candidates to a scorer for new scenes."""
