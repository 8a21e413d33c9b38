"""Games, each with one definition for its live episodes and its exact graph."""
