"""Running jobs: the controlling process, the worker and its fence."""
