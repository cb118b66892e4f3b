"""Forecast metrics as functions of lists or arrays; docs/metrics.md defines them.

The error is `forecast - actual`, so a positive bias is an over-forecast. An undefined metric is NaN. So is any metric
of input that contains NaN, because a scalar result cannot report which values were skipped.
"""

from invsim.metrics.functions import *  # noqa: F403
from invsim.metrics.functions import __all__ as __all__
