"""The runtime estimate that is logged before a long job."""

import numpy as np
import pytest

import invsim
from invsim import api
from tests import tables

DEMAND = tables.build_demand(np.ones((730, 300)))
LONG_JOB = {"period": "day", "lead_time": 90, "what_if": {"moq": range(200)}}


class FitStartedError(Exception):
    pass


@pytest.fixture
def capture_log_before_fit(monkeypatch, caplog):
    """A function that runs up to the fit stage, and returns the arguments of each log record."""

    def raise_fit_started(*_):
        raise FitStartedError

    def capture_log(**settings):
        caplog.clear()
        with pytest.raises(FitStartedError):
            invsim.run(DEMAND, **settings)
        return [record.args for record in caplog.records]

    monkeypatch.setattr(api, "fit_models", raise_fit_started)
    return capture_log


def test_long_job_logs_estimate_that_halves_on_two_cores(capture_log_before_fit):
    minutes = []
    for core_count in (1, 2):
        ((duration, cores),) = capture_log_before_fit(workers=core_count, **LONG_JOB)
        assert int(cores.split()[0]) == core_count
        minutes.append(int(duration.removesuffix(" minutes")))
    assert minutes[0] == pytest.approx(2 * minutes[1], abs=1)


def test_short_job_logs_nothing(capture_log_before_fit):
    assert capture_log_before_fit(workers=1) == []
