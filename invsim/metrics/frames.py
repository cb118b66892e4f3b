"""Conversion of term sums to the score tables; docs/metrics.md defines their columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray, compute_ratio
from invsim.metrics.aggregation import ItemGrouping
from invsim.metrics.block_evaluation import EvaluationSums, MetricKey
from invsim.metrics.definitions import SumsByTerm, TermSums, compute_geometric_mean
from invsim.metrics.drift import DriftSeries, get_alarm_signs
from invsim.metrics.evaluation import ForecastEvaluator
from invsim.metrics.point import CumulativeErrors, PointErrors, compute_median_error, compute_running_signal
from invsim.metrics.registry import RELATIVE_METRICS

type RowBatch = dict[str, Any]
"""By column name, a scalar for all rows or a sequence with one value per row."""

_COLUMN_DEFAULTS: frozendict[str, Any] = frozendict(
    model="", metric="", value=np.nan, by="overall", step=np.nan, cutoff=np.nan, label="", group="", level="item",
    span="period", nominal=np.nan, averaging="pooled", n=0, undefined=0,
)  # fmt: skip
_SIGNED_METRICS = frozenset(name for name, metric in PointErrors.metrics.items() if metric.is_signed)


@dataclass(frozen=True)
class ScoreFrames:
    evaluator: ForecastEvaluator
    sums: EvaluationSums
    groupings: dict[str, ItemGrouping]
    price: FloatArray | None
    """Per item, for revenue weights."""

    def build_metrics(self, window: str) -> pd.DataFrame:
        """Return a row per value. Rows with `by == "overall"`, one per model and metric, come first."""
        batches = sorted(
            (_COLUMN_DEFAULTS | rows for rows in self._build_rows()), key=lambda rows: rows["by"] != "overall"
        )
        row_counts = [np.size(rows["value"]) for rows in batches]
        frame = pd.DataFrame({name: _build_column([rows[name] for rows in batches], row_counts) for name in batches[0]})
        frame = frame[(frame["n"] > 0) | (frame["by"] == "overall")].reset_index(drop=True)
        return frame.astype({"step": "Int64", "n": "int64", "undefined": "int64"}).assign(
            cutoff=self._cutoffs.reindex(frame["cutoff"]).array,
            horizon=self.evaluator.task.horizon,
            baseline=np.where(frame["metric"].isin(RELATIVE_METRICS), self.evaluator.reference or "", ""),
            window=window,
        )

    def build_items(self) -> pd.DataFrame:
        """Return a row per model and item, with a column per metric and per item label."""
        labels = {name: grouping.names[grouping.group_indices] for name, grouping in self.groupings.items()}
        labels |= self.evaluator.dataset.item_attributes
        frames = []
        for model in self.evaluator.models:
            item_sums = self.sums.term_sums[MetricKey(model)].by_item
            columns = {
                "model": model,
                "unique_id": self.evaluator.dataset.ids,
                "n": item_sums["scored"].astype(int),
                "missing": self.sums.missing_counts[model],
                "demand": item_sums["volume"],
                **{name: values for _, name, values in self._item_metrics[model]},
            }
            if (cusum := self.sums.final_cusums.get(model)) is not None:
                columns |= {
                    "cusum": cusum,
                    "alarm": np.array(["under", "", "over"], object)[get_alarm_signs(cusum) + 1],
                }
            columns |= {f"{name}_label" if name in columns else name: values for name, values in labels.items()}
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def build_over_time(self) -> pd.DataFrame:
        """Return a row per model and cutoff, with the tracking signal and the drift alarm of the total of all items."""
        frames = []
        for model, alarm_counts in self.sums.alarm_counts.items():
            term_sums = self.sums.term_sums[MetricKey(model)]
            scored, cutoff_sums = term_sums.by_time["scored"][:, 0] > 0, term_sums.sum_by_cutoff()
            totals = DriftSeries(*self.sums.drift_totals[model])
            signal, limit = compute_running_signal(term_sums.by_time["error"][:, 0], scored)
            columns = {
                "model": model,
                "cutoff": self._cutoffs.array,
                **{name: PointErrors.metrics[name](cutoff_sums) for name in ("wape", "bias_share")},
                "tracking_signal": signal,
                "limit": limit,
                **self._build_drift_columns(totals),
                "items_in_alarm": alarm_counts,
            }
            frames.append(pd.DataFrame(columns)[totals.scored_count[:, 0] > 0])
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def _build_drift_columns(self, totals: DriftSeries) -> dict[str, Any]:
        statistic, start_indices = totals.compute_cusum()
        cusum, run_starts = statistic[:, 0], start_indices[:, 0]
        is_alarm = get_alarm_signs(cusum) != 0
        error, volume = (
            values.cumsum() - (values.cumsum() - values)[run_starts]
            for values in ((totals.forecast - totals.actual)[:, 0], np.abs(totals.actual[:, 0]))
        )
        return {
            "cusum": cusum,
            "alarm": is_alarm,
            "drift_start": self._cutoffs.reindex(np.where(is_alarm, run_starts, -1)).array,
            "drift_bias_share": np.where(is_alarm, compute_ratio(error, volume), np.nan),
        }

    @cached_property
    def _cutoffs(self) -> pd.Series:
        calendar = self.evaluator.dataset.calendar
        labels = calendar.get_labels(self.evaluator.task.origins - 1)
        return pd.Series(labels.astype("datetime64[ns]")) if calendar.is_dated else pd.Series(labels, dtype="Int64")

    @cached_property
    def _item_metrics(self) -> dict[str, list[tuple[MetricKey, str, FloatArray]]]:
        """By model, the key, the name and the per-item values of each metric."""
        by_model: dict[str, list[tuple[MetricKey, str, FloatArray]]] = {model: [] for model in self.evaluator.models}
        for key, sums in self.sums.term_sums.items():
            if _has_all_breakdowns(key):
                by_model[key.model] += [(key, name, metric(sums.by_item)) for name, metric in sums.metrics.items()]
        for model, medians in self.sums.median_errors.items():
            by_model[model].append((MetricKey(model), "medae", medians))
        return by_model

    def _build_rows(self) -> Iterator[RowBatch]:
        for key, term_sums in self.sums.term_sums.items():
            for sums, breakdown in self._compute_breakdowns(key, term_sums):
                labels = {"model": key.model, "span": key.span, "level": key.level} | breakdown
                for name, metric in term_sums.metrics.items():
                    value, count, defined_count = metric(sums), sums["scored"], sums[metric.defined_term]
                    undefined_count = np.where(np.isnan(value) & (defined_count == count), count, count - defined_count)
                    yield labels | {"metric": name, "value": value, "n": count, "undefined": undefined_count}
        for model, block_errors in self.sums.absolute_errors.items():
            errors = np.concatenate(block_errors)
            yield {"model": model, "metric": "medae", "value": compute_median_error(errors), "n": len(errors)}
        for model in self.evaluator.models:
            total = self.sums.term_sums[MetricKey(model)].by_item["scored"].sum()
            yield {"model": model, "metric": "missing", "value": self.sums.missing_counts[model].sum(), "n": total}
            yield from self._build_average_rows(model)

    def _compute_breakdowns(self, key: MetricKey, sums: TermSums) -> Iterator[tuple[SumsByTerm, RowBatch]]:
        steps = np.arange(self.evaluator.task.horizon) + 1
        if key.nominal is not None:
            yield sums.sum_overall(), {"by": "nominal", "nominal": key.nominal}
            if key.span == "period":
                yield sums.sum_by_step(), {"by": "nominal_step", "nominal": key.nominal, "step": steps}
        elif not _has_all_breakdowns(key):
            yield sums.sum_overall(), {"by": "span" if key.level == "item" else "level"}
        else:
            yield sums.sum_overall(), {}
            if key.span == "period":
                yield sums.sum_by_step(), {"by": "step", "step": steps}
            yield sums.sum_by_cutoff(), {"by": "cutoff", "cutoff": np.arange(len(self._cutoffs))}
            for name, grouping in self.groupings.items():
                yield sums.sum_by_group(grouping.group_indices), {"by": "group", "label": name, "group": grouping.names}

    def _build_average_rows(self, model: str) -> Iterator[RowBatch]:
        volume = self.sums.term_sums[MetricKey(model)].by_item["volume"]
        weightings = {"mean": np.ones(len(volume)), "volume": volume}
        weightings |= {} if self.price is None else {"revenue": volume * self.price}
        for key, name, item_values in self._item_metrics[model]:
            is_defined = ~np.isnan(item_values)
            values, item_count = item_values[is_defined], np.count_nonzero(self.sums.term_sums[key].by_item["scored"])
            # Each entry is an average and the number of items that it includes.
            averages: dict[str, tuple[Any, Any]] = {
                method: (compute_ratio((values * weights[is_defined]).sum(), weights[is_defined].sum()), len(values))
                for method, weights in weightings.items()
            }
            averages["median"] = np.median(values) if len(values) else np.nan, len(values)
            if name == "fva":
                averages["geometric"] = 1 - compute_geometric_mean(1 - values), np.count_nonzero(values < 1)
            elif name not in _SIGNED_METRICS:
                averages["geometric"] = compute_geometric_mean(values), np.count_nonzero(values)
            value, included_count = np.array(list(averages.values())).T
            labels = {"model": model, "metric": name, "span": key.span, "by": "averaging", "averaging": list(averages)}
            yield labels | {"value": value, "n": item_count, "undefined": item_count - included_count}


def build_calibration_frame(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return the calibration table. `achieved` is `coverage` for an interval and `at_or_below` for a quantile."""
    keys = ["model", "span", "step", "nominal"]
    achieved = metrics[metrics["metric"].isin(["at_or_below", "coverage"])]
    is_quantile = achieved["metric"] == "at_or_below"
    table = achieved[[*keys, "value", "n"]].assign(kind=np.where(is_quantile, "quantile", "interval"))
    below = metrics.loc[metrics["metric"] == "below", [*keys, "value"]].rename(columns={"value": "below"})
    table = table.merge(below.assign(kind=np.full(len(below), "quantile")), how="left", on=[*keys, "kind"])
    table = table.rename(columns={"nominal": "promised", "value": "achieved"})
    table = table[["model", "span", "step", "kind", "promised", "achieved", "below", "n"]]
    return table.sort_values(["span", "kind", "step", "promised"], na_position="first", ignore_index=True)


def _has_all_breakdowns(key: MetricKey) -> bool:
    """Return whether the sums under `key` cover every item, and so support every breakdown."""
    return key.error_type is CumulativeErrors or (key.span, key.level, key.nominal) == ("period", "item", None)


def _build_column(batches: list[Any], row_counts: list[int]) -> np.ndarray:
    column = np.empty(sum(row_counts), object if isinstance(batches[0], str) else float)
    for values, stop, row_count in zip(batches, np.cumsum(row_counts).tolist(), row_counts, strict=True):
        column[stop - row_count : stop] = values
    return column
