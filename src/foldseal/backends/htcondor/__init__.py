"""Jobs on an HTCondor pool."""
