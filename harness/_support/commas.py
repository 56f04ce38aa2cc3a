"""Lists as users write them in one flag or one string."""

import re

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")


def comma_separated(text: str) -> list[str]:
    """The items, stripped. A comma within brackets is part of its item, as in `P(rel=2,judged_only=True)@10`."""
    items = _COMMA_OUTSIDE_BRACKETS.split(text)
    return [item.strip() for item in items if item.strip()]
