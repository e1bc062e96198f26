import os

# These pin OpenBLAS to a slower kernel, and are read once, when NumPy is imported.
for pinned in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(pinned, None)

from benchmarks.cli import main  # noqa: E402

raise SystemExit(main())
