"""Select the baseline model that other forecasts are measured against."""

import numpy as np

from invsim.config.forecast_settings import ForecastSettings
from invsim.config.naming import get_model_name, get_value
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandPartition
from invsim.data.sampling import sample_evenly
from invsim.data.storage import LocalStore
from invsim.forecasting.models.ensembles import MemberErrors
from invsim.forecasting.models.registry import BASELINES, fit_point_models

_MAX_SAMPLE_ITEMS = 1_000
_DEFAULT_BASELINE = "ses"


def select_best_baseline(dataset: Dataset, settings: ForecastSettings, start: int, horizon: int) -> str:
    """Return the baseline with the least squared error on totals over `horizon`, in the year before `start`.

    An absolute error would reward forecasting zero for slow-moving items.
    """
    items = sample_evenly(np.flatnonzero(dataset.has_sold_before(start)), _MAX_SAMPLE_ITEMS)
    if not len(items):
        return _DEFAULT_BASELINE
    partition = dataset.fetch_partition(items)
    store = LocalStore(DemandPartition.from_sales(partition.sales, partition.in_stock), 1)
    sample = Dataset(dataset.ids[items], dataset.calendar, store)
    # An imported column or a model of the user's shadows the baseline of the same name.
    user_names = {
        get_model_name(entry) for entry in settings.model_entries if get_value(entry) != get_model_name(entry)
    }
    names = [name for name in BASELINES if name not in {*dataset.backtests, *user_names}] or list(BASELINES)
    models, _ = fit_point_models(names, sample, settings, start, horizon)
    errors = MemberErrors.measure(list(models.values()), sample, start, horizon).errors.sum(axis=1)
    # Ties go to the default, since seasonal_naive equals naive until it has observed a season.
    return min(names, key=lambda name: (errors[names.index(name)], name != _DEFAULT_BASELINE))
