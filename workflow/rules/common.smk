from foldseal.backends.rules import Rules
from foldseal.cli.handlers import Handlers

if "study" not in config:

    configfile: "config/config.yaml"


# Validates the study and expands its plan. A rule names the roles of what it reads, and
# the plan gives the files. foldseal/planning/catalogue.py declares each stage.
study = Rules(workflow, config)
handlers = Handlers(study)


wildcard_constraints:
    view="views/[^/]+(/inner-[0-9]+)?",
    fit="fits/[^/]+/[^/]+/seed-[0-9]+(/(extended|inner)-[0-9]+)?",
    gate="fits/[^/]+/[^/]+/seed-[0-9]+/gate-[^/]+",
    trial="fits/[^/]+/[^/]+/seed-[0-9]+/trial-[^/]+/inner-[0-9]+",
    refit="fits/[^/]+/[^/]+/seed-[0-9]+/refit-[0-9]+",
    subject="fits/[^/]+/[^/]+/seed-[0-9]+(/refit-[0-9]+)?|baselines/[^/]+/[^/]+",


onstart:
    handlers.begin()


onsuccess:
    handlers.succeed()


onerror:
    handlers.fail()
