"""From context images and cameras to a state. An encoder is given nothing else of the scene."""
