"""The policy class for each value of the setting `rule`."""

from invsim.policies.base import Policy
from invsim.policies.classical import (
    MinMaxPolicy,
    NoOrderPolicy,
    NormalBaseStockPolicy,
    PeriodsOfSupplyPolicy,
    RecordedPolicy,
)
from invsim.policies.custom import CustomPolicy
from invsim.policies.perfect_foresight import PerfectForesightPolicy
from invsim.policies.review import Rule
from invsim.policies.sample_based import NewsvendorPolicy, SamplePathPolicy

_FORECAST_BASED = SamplePathPolicy, NewsvendorPolicy, NormalBaseStockPolicy, PeriodsOfSupplyPolicy
_FORECAST_FREE = MinMaxPolicy, RecordedPolicy, PerfectForesightPolicy, NoOrderPolicy
POLICIES: frozendict[str, type[Policy]] = frozendict({each.name: each for each in _FORECAST_BASED + _FORECAST_FREE})


def get_policy(rule: str | Rule) -> type[Policy]:
    return POLICIES[rule] if isinstance(rule, str) else CustomPolicy
