"""Regression and classification on a table, whose rows may come in groups."""
