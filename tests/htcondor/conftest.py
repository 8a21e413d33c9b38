from tests.clusters import control, local  # noqa: F401
