"""Benchmarks. Run them all with ``make bench``, or one with ``python -m benchmarks.<name>``."""

import os

# Idle BLAS threads spin, which would count as CPU time.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
