"""Replay real demand under a forecast-driven ordering policy, and score it in units and money."""

# Lazy imports keep `invsim --help` from waiting for Numba and pandas.
from invsim.errors import AmbiguousInputError, InputError
lazy import invsim.metrics as metrics
lazy from invsim.api import check, compare, order, run, score
lazy from invsim.checked_inputs import CheckedInputs
lazy from invsim.config.keywords import Settings
lazy from invsim.diagnostics import Diagnostic
lazy from invsim.forecasting.models.adapters import Forecaster, Past
lazy from invsim.policies.review import Review, Rule
lazy from invsim.report.saved import SavedResult, load
lazy from invsim.results import Comparison, OrderList, Result
lazy from invsim.study.scores import Scores
lazy from invsim.study.sweep import Sweep

__version__ = "0.1.0"
__all__ = [
    "AmbiguousInputError",
    "CheckedInputs",
    "Comparison",
    "Diagnostic",
    "Forecaster",
    "InputError",
    "OrderList",
    "Past",
    "Result",
    "Review",
    "Rule",
    "SavedResult",
    "Scores",
    "Settings",
    "Sweep",
    "check",
    "compare",
    "load",
    "metrics",
    "order",
    "run",
    "score",
]
