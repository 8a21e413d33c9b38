"""Jobs on an HTCondor pool. They only ever fill a store; the submit host alone writes the results."""
