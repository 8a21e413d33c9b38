"""A model's file, in the format that its name says. Each format's library loads only when it is needed."""

from pathlib import Path

from foldseal.errors import InputError
from foldseal.files import atomic
from foldseal.reachability.formats import umb
from foldseal.reachability.formats.model import Model, for_storm, with_missing_mass


def read_model(path: str | Path) -> Model:
    """From `.h5`, `.umb`, `.drn`, or `.tra` with the `.lab` beside it. All but HDF5 may be compressed."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    try:
        return with_missing_mass(_read(path))
    except MemoryError:
        raise InputError(f"{path.name} needs more memory to read than is available.") from None


def _read(path: Path) -> Model:
    bare = path.with_suffix("") if path.suffix.lower() in (".gz", ".xz") else path
    match bare.suffix.lower():
        case ".h5" | ".hdf5":
            from foldseal.reachability.formats import hdf5

            model = hdf5.read(path)
        case ".umb":
            model = umb.read(path)
        case ".drn":
            from foldseal.reachability.formats import drn

            model = drn.read(path)
        case ".tra":
            from foldseal.reachability.formats import explicit

            beside = [bare.with_suffix(suffix) for suffix in (".lab", ".lab.gz", ".lab.xz", ".LAB")]
            model = explicit.read(path, next(filter(Path.exists, beside), beside[0]))
        case _:
            raise InputError(
                f"{path.name} does not end in .h5, .umb, .drn or .tra, so its format is unknown."
            )
    return model


def write_model(path: str | Path, model: Model) -> None:
    """To `.h5`, or for Storm to `.umb`, `.drn` or `.drn.gz`."""
    name = Path(path).name.lower()
    if not name.endswith((".h5", ".hdf5", ".umb", ".drn", ".drn.gz")):
        raise InputError(f"{path} does not end in .h5, .umb, .drn or .drn.gz, so its format is unknown.")
    with atomic(Path(path)) as private:
        if name.endswith(".umb"):
            umb.write(private, for_storm(model))
        elif name.endswith((".drn", ".drn.gz")):
            from foldseal.reachability.formats import drn

            if name.endswith(".gz"):
                drn.write_archive(private, for_storm(model), Path(path).stem)
            else:
                drn.write(private, for_storm(model))
        else:
            from foldseal.reachability.formats import hdf5

            hdf5.write(private, model)
