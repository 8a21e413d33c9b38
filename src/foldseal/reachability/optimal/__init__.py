"""The least and the greatest risk over all policies."""
