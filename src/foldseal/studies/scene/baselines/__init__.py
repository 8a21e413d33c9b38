"""Predictors that train no network."""
