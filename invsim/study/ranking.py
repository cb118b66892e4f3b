"""Rank the plans at one grid point by cost, and find those that cannot be told from the cheapest."""

import math
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from invsim.study.evaluation import EvaluatedCase, describe_cases
from invsim.study.traces import TraceCache, build_difference_test


def rank_cases(traces: TraceCache, evaluated: Sequence[EvaluatedCase]) -> pd.DataFrame:
    """Return a row per case, cheapest first. Only cases with the cost rates of the first are compared.

    The cheapest is known only in hindsight, so the intervals are corrected for all pairs (Bonferroni).
    """
    cases, costs = [each.case for each in evaluated], {each.case.plan: each.item_costs.sum() for each in evaluated}
    comparable = [case for case in cases if case.parameters.has_same_cost_rates(cases[0].parameters)]
    cheapest = min((case.plan for case in comparable), key=costs.__getitem__)
    # A plan that cannot be compared cannot be excluded from the best set either.
    rows = dict.fromkeys(costs, (math.nan, math.nan, math.nan, True)) | {cheapest: (0.0, 0.0, 0.0, True)}
    if len(comparable) > 1:
        test = build_difference_test(traces.study.design, comparable)
        test = replace(test, significance=test.significance / math.comb(len(comparable), 2))
        plans = [case.plan for case in comparable]
        profiles = dict(zip(plans, traces.get_profiles(comparable, test.edges), strict=True))
        for plan in profiles.keys() - {cheapest}:
            verdict = test.estimate_difference((plan, cheapest), profiles[plan], profiles[cheapest])
            rows[plan] = verdict.cost_difference, verdict.low, verdict.high, verdict.winner is None
    table = describe_cases(cases)[["plan", *cases[0].grid_point]].assign(cost_total=list(costs.values()))
    table = table.join(pd.DataFrame(list(rows.values()), columns=["cost_difference", "low", "high", "in_best_set"]))
    return table.sort_values("cost_difference", kind="stable", ignore_index=True)
