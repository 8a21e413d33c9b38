"""Gymnasium's FrozenLake, where a policy's risk is known exactly."""
