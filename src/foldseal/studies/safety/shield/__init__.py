"""The shield: of a whole team, or of agent 0 against models of an opponent."""
