"""Orders in transit. Arrays are case x item, or slot x case x item with period `t` in slot `t % len(slots)`."""

from hashlib import blake2b

import numpy as np
from scipy.special import gammaincc, gammainccinv

from invsim.arrays import BoolArray, FloatArray, IntArray, TextArray
from invsim.jit import kernel
from invsim.policies.lot_sizing import QUANTITY_TOLERANCE
from invsim.policies.parameters import MAX_PROTECTION_INTERVAL, InventoryParameters

_TRUNCATED_PROBABILITY = 1e-4


class SupplyModel:
    """Every order arrives in full after `lead_time`. `due` holds the deliveries that the policy expects."""

    def __init__(self, parameters: InventoryParameters, due: FloatArray) -> None:
        self.due, self._parameters, self.can_deliver_same_period = due, parameters, not parameters.lead_time.all()

    def submit_order(self, period: int, quantity: FloatArray, is_integer: BoolArray) -> BoolArray | None:
        """Schedule the delivery of `quantity`. Return where it will be late or short, or None if it cannot be."""
        _add_to_slots(self.due, period, self._parameters.lead_time, quantity)
        return None

    def deliver_orders(self, period: int) -> tuple[FloatArray, FloatArray | None]:
        """Return the units that arrive in `period`, which the caller must set to 0, and any that are cancelled."""
        return self.due[period % len(self.due)], None


class StochasticSupply(SupplyModel):
    """Orders arrive early, late or short, and may cross. `due` reveals that only when it happens."""

    def __init__(self, parameters: InventoryParameters, due: FloatArray, ids: TextArray, seed: int) -> None:
        self.due, self._parameters, self.can_deliver_same_period = due, parameters, True
        # An item's draws depend only on its id and `seed`, so they are the same in every case and block.
        digests = (blake2b(f"{seed} {item_id}".encode(), digest_size=8).digest() for item_id in ids)
        self._keys = np.frombuffer(b"".join(digests), "<u8")
        moments, self._cdf_index = np.unique(parameters.lead_time + 1j * parameters.lead_time_sd, return_inverse=True)
        self._cdf = compute_lead_time_cdf(moments.real.astype(int), moments.imag)
        self._rest_after = np.nan_to_num(parameters.rest_after).astype(np.int64)
        slot_count = self._cdf.shape[1] + int(self._rest_after.max())
        self._arriving, self._cancelled = np.zeros((2, slot_count, *parameters.moq.shape))
        # The opening pipeline arrives exactly when it is due.
        self._opening = due.copy()

    def submit_order(self, period: int, quantity: FloatArray, is_integer: BoolArray) -> BoolArray:
        super().submit_order(period, quantity, is_integer)
        parameters, stream, has_rest = self._parameters, 2 * self._parameters.replication, self._rest_after > 0
        lead_time = _invert_cdf(self._cdf, self._cdf_index, _draw_uniform(self._keys, period, stream))
        is_short = _draw_uniform(self._keys, period, stream + 1) < parameters.short_chance
        missing = is_short * parameters.short_share * quantity
        missing = np.minimum(np.where(is_integer, np.floor(missing + 0.5), missing), quantity)
        _add_to_slots(self._arriving, period, lead_time, quantity - missing)
        _add_to_slots(self._arriving, period, lead_time + self._rest_after, missing * has_rest)
        _add_to_slots(self._cancelled, period, lead_time, missing * ~has_rest)
        return (quantity > 0) & ((lead_time > parameters.lead_time) | (missing > 0))

    def deliver_orders(self, period: int) -> tuple[FloatArray, FloatArray]:
        slot, opening = period % len(self._arriving), self._opening[period % len(self._opening)]
        arriving, cancelled = self._arriving[slot], self._cancelled[slot].copy()
        arriving += opening
        opening[:] = self._cancelled[slot] = 0
        _reconcile_due(self.due, period, arriving + cancelled)
        return arriving, cancelled


def create_supply_model(parameters: InventoryParameters, due: FloatArray, ids: TextArray, seed: int) -> SupplyModel:
    has_risk = parameters.has_supply_risk.any()
    return StochasticSupply(parameters, due, ids, seed) if has_risk else SupplyModel(parameters, due)


def compute_lead_time_cdf(mean: IntArray, sd: FloatArray) -> FloatArray:
    """Return distribution x whole periods: a gamma, with each value split between its two nearest periods.

    The split preserves `mean` and adds variance, which is subtracted beforehand.
    """
    variance = np.where(sd**2 < 0.3, np.pi / 2 * sd**4, sd**2 - 1 / 6).clip(1e-12)
    scale = (variance / np.maximum(mean, 1))[:, None]
    shape = np.maximum(mean, 1)[:, None] / scale
    maximum = np.where(sd[:, None] > 0, np.ceil(gammainccinv(shape, _TRUNCATED_PROBABILITY) * scale), mean[:, None])
    maximum = np.minimum(maximum, 2 * MAX_PROTECTION_INTERVAL)
    periods = np.arange(maximum.max() + 2)
    mean_excess = shape * scale * gammaincc(shape + 1, periods / scale) - periods * gammaincc(shape, periods / scale)
    return np.where(periods[:-1] >= maximum, 1.0, np.where(sd[:, None] > 0, 1 + np.diff(mean_excess, axis=1), 0))


def _draw_uniform(keys: np.ndarray, period: int, stream: IntArray) -> FloatArray:
    """Return a uniform draw per key, `period` and `stream`. There is no state, so the order of calls has no effect.

    This is the output function of SplitMix64. NumPy's generators serve only one stream at a time.
    """
    mixed = keys + (stream.astype(np.uint64) * np.uint64(2**32) + np.uint64(period)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@kernel
def _add_to_slots(slots: FloatArray, period: int, delay: IntArray, quantity: FloatArray) -> None:
    current_slot = period % len(slots)
    for case in range(quantity.shape[0]):
        for item in range(quantity.shape[1]):
            slot = current_slot + delay[case, item]
            slots[np.uintp(slot if slot < len(slots) else slot - len(slots)), case, item] += quantity[case, item]


@kernel
def _invert_cdf(cdf: FloatArray, cdf_index: IntArray, uniform: FloatArray) -> IntArray:
    periods = np.zeros(cdf_index.shape, np.int64)
    for case in range(cdf_index.shape[0]):
        for item in range(cdf_index.shape[1]):
            while cdf[cdf_index[case, item], periods[case, item]] <= uniform[case, item]:
                periods[case, item] += 1
    return periods


@kernel
def _reconcile_due(due: FloatArray, period: int, settled: FloatArray) -> None:
    """Subtract `settled` from the earliest slots of `due`, and move overdue units to the next period."""
    for case in range(settled.shape[0]):
        for item in range(settled.shape[1]):
            remaining = settled[case, item]
            for step in range(len(due)):
                if remaining <= QUANTITY_TOLERANCE:
                    break
                index = (period + step) % len(due), case, item
                expected = due[index]
                due[index] = expected - remaining if expected - remaining > QUANTITY_TOLERANCE else 0.0
                remaining -= expected
            overdue, due[period % len(due), case, item] = due[period % len(due), case, item], 0.0
            due[(period + 1) % len(due), case, item] += overdue
