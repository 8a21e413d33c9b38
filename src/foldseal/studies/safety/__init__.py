"""The risk of frozen multi-agent policies, measured live and exactly."""
