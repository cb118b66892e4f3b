"""Time statsforecast's `cross_validation`, exchanging files in the directory that is the first argument.

This script runs in statsforecast's environment, so it must work on Python 3.14 and pandas 2, without invsim.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from statsforecast import StatsForecast, models


def main(directory: Path) -> None:
    job = json.loads((directory / "job.json").read_text())
    # The default dtypes of pandas 2, so that no conversion is timed.
    demand = pd.read_parquet(directory / "demand.parquet").astype({"unique_id": object, "ds": "datetime64[ns]"})
    forecasters = [
        getattr(models, name)(*arguments, alias=alias) for alias, (name, *arguments) in job["models"].items()
    ]
    timings = []
    for _ in range(job["repeats"]):
        start = time.process_time()
        backtest = StatsForecast(forecasters, freq="W-MON").cross_validation(
            h=job["horizon"], df=demand, n_windows=job["window_count"]
        )
        timings.append(time.process_time() - start)
    backtest.to_parquet(directory / "backtest.parquet")
    (directory / "seconds.json").write_text(json.dumps(min(timings)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
