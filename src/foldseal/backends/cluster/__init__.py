"""Jobs on a cluster, whichever scheduler it has."""
