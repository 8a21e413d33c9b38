import os

# A job never sees these, which choose a library's kernels. A process that stands in for a worker, or for a
# peer, must not load its libraries under them either.
for name in [name for name in os.environ if name.startswith(("OPENBLAS_", "MKL_", "ATEN_"))]:
    del os.environ[name]
