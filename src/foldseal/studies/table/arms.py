"""Which sort of model an arm's options call for, and what follows from that."""

from importlib.util import find_spec

from foldseal.errors import InputError, listing
from foldseal.files import Json
from foldseal.studies.table.settings import Features
from foldseal.study.schema import IN_ONE_PIECE

_SET_BY_THE_STUDY = dict.fromkeys(("random_state", "random_seed", "seed"), "seeds")
_SET_BY_THE_STUDY |= dict.fromkeys(("n_jobs", "nthread", "num_threads"), "options.threads")


def completed(options: Json) -> Json:
    """A network stops on validation units unless the study says otherwise. The linear model needs none.

    Raises:
        InputError: The options contradict one another.
    """
    if options["learning_rate"] is None:
        options = options | {"learning_rate": 1e-3 if options["dataset"] else 2e-2}
    if options["estimator"]:
        _check_estimator(options)
        return options | dict(IN_ONE_PIECE) | {"select": "last", "validation": 0}
    if options["raw_columns"]:
        raise InputError("raw_columns is for an estimator. A torch model gets them through options.dataset.")
    needing_model = [name for name in ("dataset", "fit", "model_options") if options[name]]
    if needing_model and not options["model"]:
        raise InputError(f"{needing_model[0]} is for a model of your own. Name it in options.model.")
    if options["fit_options"] and not options["fit"]:
        raise InputError("fit_options are for a loop of your own. Name it in options.fit.")
    if options["fit"]:
        options = options | dict(IN_ONE_PIECE)
    is_network = options["hidden"] or options["model"]
    if is_network and options["select"] is None and options["validation"] != 0:
        return options | {"select": "best_validation"}
    return options


def described(options: Json) -> str:
    """For the methods paragraph."""
    return from_features(_model(options), options["features"])


def from_features(model: str, features: Features) -> str:
    if isinstance(features, list):
        named = listing(features) if len(features) <= 3 else f"{len(features)} features"
        return f"{model}, from {named}"
    left_out = f", from all columns but {listing(features['except'])}" if isinstance(features, dict) else ""
    return model + left_out


def with_its_encoding(estimator: str, options: Json) -> str:
    return estimator if options["raw_columns"] else f"{estimator}, after standardising and one-hot encoding"


def _model(options: Json) -> str:
    reference = options["estimator"] or options["model"]
    given = ", ".join(f"{name}={value!r}" for name, value in sorted(options["model_options"].items()))
    made = f"{reference}({given})".replace(":", ".", 1)
    if options["estimator"]:
        return with_its_encoding(made, options)
    if options["fit"]:
        return f"{made}, trained by {options['fit'].replace(':', '.')}"
    if not (reference or options["hidden"]):
        return "a linear model"
    widths = " and ".join(map(str, options["hidden"]))
    network = made if reference else f"a multilayer perceptron with hidden layers of {widths} units"
    stops = ", stopped early on validation units" if options["select"] == "best_validation" else ""
    return f"{network}, trained by AdamW for up to {options['epochs']:,} epochs{stops}"


def _check_estimator(options: Json) -> None:
    if not find_spec("skops"):
        raise InputError('an estimator needs the extra of that name: pip install ".[estimator]".')
    if clashes := [name for name in ("model", "loss", "dataset", "fit", "warm_start") if options[name]]:
        raise InputError(
            f"an arm has both an estimator and options.{clashes[0]}, which is for torch models. Move that to "
            "the arms that it is for."
        )
    for name, setting in _SET_BY_THE_STUDY.items():
        if name in options["model_options"]:
            raise InputError(
                f"model_options has {name}, which follows from the study's {setting}. Leave it out."
            )
