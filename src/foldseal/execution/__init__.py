"""How a job's code is run: in a process of its own, behind a fence, in a fixed environment."""
