"""The ICU-Sepsis model (Choudhary, Gupta and Thomas, 2024), which was built from the records of MIMIC-III."""

from importlib.metadata import distribution

import numpy as np

# The package's own file of the model. To import the package would load the retired Gym too.
_MODEL = np.load(distribution("icu-sepsis").locate_file("icu_sepsis/envs/assets/dynamics.npz"))

TRANSITIONS = _MODEL["tx_mat"]
"""(716 states, 25 treatments, 716 states)"""
START = _MODEL["d_0"]
CLINICIANS = _MODEL["expert_policy"]
DEATH, SURVIVAL = 713, 714

MEASUREMENTS = _MODEL["state_cluster_centers"]
"""For each state, 47 standardised measurements of its typical patient."""
MEASUREMENT_NAMES = [f"measurement {number}" for number in range(MEASUREMENTS.shape[1])]

TREATMENTS = np.eye(5)[np.indices((5, 5)).reshape(2, -1).T].reshape(25, 10)
"""Each is one of five doses of fluids, and one of five doses of vasopressors."""
TREATMENT_NAMES = [f"{drug} {dose}" for drug in ("fluids", "vasopressors") for dose in range(5)]
