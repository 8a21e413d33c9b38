from foldseal.backends.rules import Rules
from foldseal.cli.handlers import Handlers

if "study" not in config:

    configfile: "config/config.yaml"


# Validates the study and expands its plan. Each rule's inputs come from that plan.
study = Rules(workflow, config)
handlers = Handlers(study)

RESULTS = study.results
LOGS = f"{RESULTS}/logs"


wildcard_constraints:
    view="views/[^/]+(/inner-[0-9]+)?",
    fit="fits/[^/]+/[^/]+/seed-[0-9]+(/(extended|inner)-[0-9]+)?",
    gate="fits/[^/]+/[^/]+/seed-[0-9]+/gate-[^/]+",
    subject="fits/[^/]+/[^/]+/seed-[0-9]+|baselines/[^/]+/[^/]+",


onstart:
    handlers.begin()


onsuccess:
    handlers.succeed()


onerror:
    handlers.fail()
