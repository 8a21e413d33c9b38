"""Gymnasium and PettingZoo environments, played through their own `step`."""
