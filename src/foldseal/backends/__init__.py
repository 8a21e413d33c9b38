"""What hands jobs to a scheduler."""
