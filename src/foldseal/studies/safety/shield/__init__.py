"""The opponent-modelling shield of agent 0."""
