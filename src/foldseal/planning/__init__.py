"""From a study to its jobs, and which of those are stale."""
