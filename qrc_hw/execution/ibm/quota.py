"""Whether an IBM instance has enough left for a submission."""

import warnings
from collections.abc import Mapping
from typing import Any

from qrc_hw.errors import QrcError

# IBM has no fixed rate. This is that of the example in its guide "Migrate to resource units".
EXAMPLE_UNITS_PER_SECOND = 1 / 60
_AGAIN = "Nothing more was submitted; run this again when it is renewed"


def require_quota(usage: Mapping[str, Any], seconds: float, units_per_second: float | None) -> None:
    """Raise QrcError if the instance's limit leaves too little. An allocation is only soft.

    Args:
        usage: the instance's, as IBM states it.
        units_per_second: from this run's bills or its dry run, if there are any.
    """
    rate, source = units_per_second, "this run's bills"
    if not rate and usage.get("usage_consumed_ru") and usage.get("usage_consumed_seconds"):
        rate = usage["usage_consumed_ru"] / usage["usage_consumed_seconds"]
        source = "the instance's usage"
    if not rate:
        rate, source = EXAMPLE_UNITS_PER_SECOND, "IBM's example, since it has no fixed one"

    def shortfall(kind: str) -> str | None:
        """A figure in seconds needs no rate, so it decides where there is one."""
        if most := usage.get(f"usage_{kind}_seconds"):
            left = max(0, most - (usage.get("usage_consumed_seconds") or 0))
            if left < seconds:
                return f"{left:,.0f} s of its quota left, and this needs about {seconds:,.0f} s"
        elif most := usage.get(f"usage_{kind}_ru"):
            left = max(0, most - (usage.get("usage_consumed_ru") or 0))
            if left < rate * seconds:
                return (
                    f"{left:,.3g} resource units of its quota left, and this needs about "
                    f"{rate * seconds:,.3g}, for {seconds:,.0f} s at the rate of {source}"
                )
        return None

    if usage.get("usage_limit_reached"):
        raise QrcError(f"your IBM instance has none of its quota left. {_AGAIN}")
    if short := shortfall("limit"):
        raise QrcError(f"your IBM instance has {short}. {_AGAIN}")
    if shortfall("allocation"):
        warnings.warn("this goes over your IBM instance's allocation", stacklevel=1)
