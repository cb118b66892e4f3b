"""The interface of a point forecast model."""

from typing import Protocol

from invsim.arrays import FloatArray, IntArray
from invsim.data.demand import DemandHistory


class ForecastModel(Protocol):
    """Stateless between calls, so blocks run concurrently. A model that learns from the dataset has a `fit` too."""

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        """Return origin x step x item forecasts, possibly as a read-only view.

        An origin is the first unobserved period, from 0 to the length of `history`; `origins` ascend. Step 0 is the
        origin period, and no step uses data from that period or later. An item's forecast does not depend on its
        block, the other origins or `horizon`. Built-in models always return a number (0 for an item without
        observations); NaN is a forecast that an imported model lacks.
        """
