"""What the fixes say, as the costs that the particle filter adds up."""

from dataclasses import dataclass

import numpy as np

from procab.arrays import Flags, Floats, Ints, owners
from procab.matching.calibration import BIN_WIDTH, usual_speed_change
from procab.matching.motion import Motion
from procab.network import Nearby, Network

# In error scales: roads are sought this far, and beyond the knee the Laplace tail is flatter.
RADIUS, KNEE, TAIL = 10.0, 4.0, 0.5
SMALLEST_RADIUS = 50.0
MISS, MISS_FLOOR, MISS_PER_SECOND = 11.0, 1.5, 0.25
LOST_FIX = 7.0
DETOUR_SCALES = 1.0
# GPS errors persist: a fix is fresh evidence only after this long, or this far.
MEMORY_SECONDS, MEMORY_METRES = 30.0, 50.0
DETOUR_METRES, DETOUR_PER_SECOND = 5.0, 3.0
SLIP = 1.0
SPEED_MEMORY = 8.0
BEAM, DENSE_BEAM = 7.0, 250.0
LOST_PER_METRE, LOST_DETOUR = 0.025, 1.3
MOST_SKIPPED_FIXES, MOST_SKIPPED_SECONDS = 2, 12.0
LONG_SILENCE, LONGEST_BRIDGE = 180.0, 900.0
STEADY_SPEED, SAME_PLACE = 6.0, 150.0


@dataclass(frozen=True)
class Evidence:
    """Arrays by fix, except where noted.

    Attributes:
        nearby: The places proposed for each fix.
        error_cost: For each of those and each direction, the cost of the GPS error.
        miss_cost: The cost of calling the fix an outlier.
        lost_cost: The cost of coming from the fix before without using the roads.
        oldest: The earliest fix from which this one may be reached by road.
        directness: The cost of each metre driven since the fix before, beyond the prior's.
        slip: The further cost of each metre that a fix falls back along its segment.
        beam: Particles that cost this much more than the best are dropped.
        speed_unit: The change in speed that is one step in `speed_cost`.
        speed_weight: How far that change is to be trusted.
        speed_cost: For each trip, the costs of changes in speed.
    """

    bounds: Ints
    time: Floats
    xy: Floats
    nearby: Nearby
    error_cost: Floats
    miss_cost: Floats
    lost_cost: Floats
    unplaced_cost: Floats
    oldest: Ints
    directness: Floats
    slip: Floats
    beam: Floats
    speed_unit: Floats
    speed_weight: Floats
    speed_cost: Floats


def weigh(motion: Motion, network: Network, scale: Floats, speed_cost: Floats) -> Evidence:
    """The evidence of these fixes, given the error scale of each."""
    nearby = network.index.near(motion.xy, np.maximum(RADIUS * scale, SMALLEST_RADIUS))
    fix = owners(nearby.bounds)
    fresh = np.nan_to_num(
        -np.expm1(-motion.interval / MEMORY_SECONDS - motion.headway / MEMORY_METRES), nan=1
    )
    errors = nearby.distance / scale[fix]
    error_cost = fresh[fix] * np.minimum(errors, KNEE + TAIL * (errors - KNEE))
    directness = 1 / (DETOUR_METRES + DETOUR_SCALES * scale + DETOUR_PER_SECOND * np.nan_to_num(motion.interval))
    return Evidence(
        bounds=motion.bounds,
        time=motion.time,
        xy=motion.xy,
        nearby=nearby,
        error_cost=np.repeat(error_cost[:, None], 2, axis=1),
        miss_cost=MISS * fresh + MISS_FLOOR + MISS_PER_SECOND * np.nan_to_num(motion.interval),
        lost_cost=np.nan_to_num(motion.metres) * (LOST_PER_METRE + LOST_DETOUR * directness),
        unplaced_cost=LOST_FIX * fresh + MISS_FLOOR + MISS_PER_SECOND * np.nan_to_num(motion.interval),
        oldest=_oldest(motion),
        directness=directness,
        slip=SLIP / scale,
        beam=BEAM + DENSE_BEAM * directness,
        speed_unit=BIN_WIDTH * usual_speed_change(motion.seconds),
        speed_weight=-np.expm1(-np.nan_to_num(motion.seconds) / SPEED_MEMORY),
        speed_cost=speed_cost,
    )


def silences(motion: Motion) -> Flags:
    """The fixes before which the log says nothing for much longer than usual, while on the move."""
    usual = motion.typical(motion.interval)
    return (motion.interval > np.maximum(3 * usual, 30)) & (motion.metres > SAME_PLACE)


def _oldest(motion: Motion) -> Ints:
    fix = np.arange(len(motion.time))
    recent = motion.earlier_by(MOST_SKIPPED_SECONDS)
    # A tunnel is bridged, since the vehicle kept going. In an outage it could have been anywhere.
    outage = silences(motion) & (motion.seconds > LONG_SILENCE)
    outage &= (motion.speed < STEADY_SPEED) | (motion.seconds > LONGEST_BRIDGE)
    outage[motion.bounds[:-1]] = True
    barrier = np.maximum.accumulate(np.where(outage, fix, 0))
    return np.maximum(np.minimum(recent, fix - 1 - MOST_SKIPPED_FIXES), barrier)
