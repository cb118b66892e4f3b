"""Select a model by its scores before the start."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from invsim.arrays import compute_ratio
from invsim.config.scoring_settings import ScoringSettings
from invsim.diagnostics import format_name_list
from invsim.errors import InputError
from invsim.metrics.registry import POINT_METRICS, validate_names

COST_METRIC = "cost"
_DOMINANCE_METRICS = ("wape", "rmse", "mase", "rmsse", "smape", "bias_share", "total_rmse")
"""A model is dominated if another is at least as good on these and on the criteria's metrics, and better on one."""
_SELECTABLE_METRICS = (*POINT_METRICS, "wql", "sql", "pinball", "crps", "scaled_crps", COST_METRIC)


@dataclass(frozen=True)
class SelectionCriteria:
    weights: dict[str, float]
    limits: dict[str, float]

    @classmethod
    def from_settings(cls, settings: ScoringSettings) -> SelectionCriteria:
        # The mean minimises squared error, so the default does not favour forecasting zero for slow-moving items.
        weights = dict(_parse_criterion("select_by", text, default="1") for text in settings.select_by or ["rmse"])
        limits = dict(_parse_criterion("select_within", text, default="") for text in settings.select_within or [])
        if not any(weights.values()):
            raise InputError("select_by: every weight is 0. Give at least one metric a weight above 0.")
        if "fva" in limits:
            raise InputError("select_within: more fva is better, so it takes no upper limit. Limit relative_mae.")
        return cls(weights, limits)

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys([*self.weights, *self.limits, *_DOMINANCE_METRICS]))

    def __str__(self) -> str:
        shares = [f"{weight / sum(self.weights.values()):.0%} {name}" for name, weight in self.weights.items()]
        blend = f"{' + '.join(shares)}, each scaled from 0 for the best candidate to 1 for the worst"
        limits = " and ".join(f"{name} within {limit:g}" for name, limit in self.limits.items())
        return (blend if len(shares) > 1 else next(iter(self.weights))) + (f", with {limits}" if limits else "")


@dataclass(frozen=True)
class Selection:
    winner: str | None
    reason: str
    candidates: pd.DataFrame
    """A row per model: its `status`, its scores before the start, and its `holdout_` scores."""
    winners: pd.DataFrame
    """A row per metric: the model that it selects, that model's holdout score, and the best model in hindsight."""


def select_model(validation: pd.DataFrame, holdout: pd.DataFrame, criteria: SelectionCriteria) -> Selection:
    """Both tables are model x metric, and `validation` has a `cost` column if needed. The first model wins a tie."""
    validation = validation[[name for name in criteria.metrics if name in validation]]
    losses = _convert_to_losses(validation).reindex(columns=criteria.metrics)
    status = pd.Series("", index=validation.index, dtype=object)
    for model, exclusion in _find_exclusions(losses, criteria):
        status[model] = status[model] or exclusion
    eligible = losses.loc[status == "", list(criteria.weights)]
    scaled = compute_ratio((eligible - eligible.min()).to_numpy(), (eligible.max() - eligible.min()).to_numpy(), 0)
    winner = str(eligible.index[(scaled @ list(criteria.weights.values())).argmin()]) if len(eligible) else None
    if winner is None:
        exclusions = format_name_list([f"{model} is {text}" for model, text in status.items()])
        reason = f"No model can be picked by {criteria}: {exclusions}."
    else:
        status[winner], reason = "picked", f"{winner} is picked by {criteria}, on the periods before the start."
    holdout = holdout.reindex(index=validation.index)[[name for name in validation if name in holdout]]
    candidates = pd.concat([status.rename("status"), validation, holdout.add_prefix("holdout_")], axis=1)
    return Selection(
        winner, reason, candidates.rename_axis("model").reset_index(), _tabulate_winners(validation, holdout)
    )


def find_best_models(scores: pd.DataFrame) -> pd.Series:
    """Return the best model for each metric that is defined."""
    return _convert_to_losses(scores).dropna(axis=1, how="all").idxmin()


def _convert_to_losses(scores: pd.DataFrame) -> pd.DataFrame:
    """Return `scores` transformed so that lower is always better."""
    return scores.abs().assign(**({"fva": -scores["fva"]} if "fva" in scores else {}))


def _find_exclusions(losses: pd.DataFrame, criteria: SelectionCriteria) -> Iterator[tuple[str, str]]:
    comparable, required = losses.dropna(axis=1, how="all").fillna(np.inf), (*criteria.weights, *criteria.limits)
    for model, row in losses.iterrows():
        is_better = (comparable <= comparable.loc[model]).all(axis=1) & (comparable < comparable.loc[model]).any(axis=1)
        yield from ((model, f"without a {name}") for name in required if np.isnan(row[name]))
        yield from ((model, f"dominated by {other}") for other in comparable.index[is_better])
        yield from (
            (model, f"over the limit on {name}") for name, limit in criteria.limits.items() if row[name] > limit
        )


def _tabulate_winners(validation: pd.DataFrame, holdout: pd.DataFrame) -> pd.DataFrame:
    hindsight, rows = find_best_models(holdout), []
    for name, model in find_best_models(validation).items():
        holdout_score = holdout[name][model] if name in holdout else np.nan
        rows.append((name, model, validation.at[model, name], holdout_score, hindsight.get(name)))
    return pd.DataFrame(rows, columns=["metric", "winner", "before", "holdout", "holdout_winner"])


def _parse_criterion(setting: str, text: str, default: str) -> tuple[str, float]:
    name, _, value = (part.strip() for part in text.partition("="))
    (name,), is_percent = validate_names(setting, [name], _SELECTABLE_METRICS), value.endswith("%")
    try:
        number = float((value or default).removesuffix("%")) / (100 if is_percent else 1)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f'{setting} is "{text}". Write a metric and a number of 0 or more, such as wape=0.3.')
    # "bias=5%" is a share of demand, not 0.05 units.
    return "bias_share" if name == "bias" and is_percent and setting == "select_within" else name, number
