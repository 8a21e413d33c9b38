"""Next-best-view planning in generated rooms."""
