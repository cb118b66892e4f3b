import numpy as np
from numpy import nan
from numpy.testing import assert_array_equal

from invsim.data.demand import Backtest
from invsim.forecasting.models.imported import BacktestIndex
from tests.forecasting.helpers import build_dataset, predict_all_origins

# Cutoff x item x step. The second item is missing from the second cutoff, and the third has only one value.
POINT = np.array([[[10, 11, -12], [20, 21, 22], [nan] * 3], [[30, 31, 32], [nan] * 3, [nan, 50, nan]]])
BACKTEST = Backtest(np.array([1, 4]), POINT.swapaxes(1, 2))


def predict_imported(name="imported"):
    return predict_all_origins(name, build_dataset(np.ones((7, 3)), backtests={name: BACKTEST}), 2)


def test_origin_uses_the_latest_earlier_cutoff_and_repeats_its_last_step():
    expected = [[nan, nan], [nan, nan], [10, 11], [11, -12], [-12, -12], [30, 31], [31, 32], [32, 32]]
    assert_array_equal(predict_imported()[:, :, 0], expected)


def test_item_missing_from_a_cutoff_uses_its_earlier_forecast():
    assert predict_imported()[5, :, 1].tolist() == [22, 22]


def test_missing_value_is_not_filled_from_a_later_step_or_cutoff():
    assert_array_equal(predict_imported()[4:7, :, 2], [[nan, nan], [nan, 50], [50, 50]])


def test_imported_column_overrides_the_built_in_of_the_same_name():
    assert_array_equal(predict_imported("ses"), predict_imported())


def test_samples_use_the_indices_of_the_point_forecast():
    samples = BACKTEST.point[..., None] + [0, 100]
    index = BacktestIndex.from_backtest(BACKTEST, np.array([3])).select_origin(0, np.array([0, 2]))
    assert_array_equal(index.gather_values(samples, 2)[0], [[[11, 111], [nan, nan]], [[-12, 88], [nan, nan]]])
