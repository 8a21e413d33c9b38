"""The value of a policy, from the episodes of another."""
