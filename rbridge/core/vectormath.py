"""Branch-free exp and log. A kernel's loop over these vectorises; a loop over `math.exp` does not."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from rbridge.core.jit import scalar

_LN2_HIGH = 0.6931471803691238  # its low bits are zero, so whole multiples are exact
_LN2_LOW = 1.9082149292705877e-10
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_E = tuple(1 / math.factorial(power) for power in range(13))


def _bit_cast(source: Any, target: Any) -> Any:
    @intrinsic
    def cast(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return cast


_to_bits = _bit_cast(types.float64, types.int64)
_from_bits = _bit_cast(types.int64, types.float64)


@scalar
def exp(x: float) -> float:
    """e to the x, within 1e-15 (relative). The argument is clamped to ±700; NaN stays NaN."""
    x = -700.0 if x < -700.0 else x
    x = 700.0 if x > 700.0 else x
    shifted = x * _LOG2_E + _ROUNDER
    power = shifted - _ROUNDER
    r = (x - power * _LN2_HIGH) - power * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    low = (_E[2] + _E[3] * r) + r2 * (_E[4] + _E[5] * r)
    middle = (_E[6] + _E[7] * r) + r2 * (_E[8] + _E[9] * r)
    high = (_E[10] + _E[11] * r) + r2 * _E[12]
    series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
    return series * _from_bits((_to_bits(shifted) + 1023) << 52)


@scalar
def _log_ratio(s: float) -> float:
    """log((1 + s) / (1 − s)) for |s| up to 0.172."""
    z = s * s
    z2 = z * z
    z4 = z2 * z2
    low = (2 / 3 + 2 / 5 * z) + z2 * (2 / 7 + 2 / 9 * z)
    high = (2 / 11 + 2 / 13 * z) + z2 * (2 / 15 + 2 / 17 * z)
    return 2.0 * s + s * z * (low + z4 * (high + z4 * (2 / 19)))


@scalar
def _split(x: float) -> tuple[float, float]:
    """x as mantissa × 2 ** power, with the mantissa between √½ and √2."""
    bits = _to_bits(x)
    biased = np.int64(np.uint64(bits - _SQRT_HALF_BITS + (1023 << 52)) >> np.uint64(52))
    power = _from_bits(biased + (_ROUNDER_BITS - 1023)) - _ROUNDER
    return _from_bits(bits - ((biased - 1023) << 52)), power


@scalar
def log(x: float) -> float:
    """The natural logarithm of a positive, finite, normal x, within 1e-15 (relative). Nothing is checked."""
    mantissa, power = _split(x)
    return power * _LN2_HIGH + (_log_ratio((mantissa - 1.0) / (mantissa + 1.0)) + power * _LN2_LOW)


@scalar
def log1p(x: float) -> float:
    """log(1 + x) for finite x above −1, accurate for tiny x too."""
    mantissa, power = _split(1.0 + x)
    excess = x if power == 0.0 else mantissa - 1.0
    return power * _LN2_HIGH + (_log_ratio(excess / (excess + 2.0)) + power * _LN2_LOW)
