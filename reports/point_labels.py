"""Places the labels of a scatter plot's points clear of its markers, its lines and each other."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

Position = tuple[float, float]

# The directions from a point in which its label may stand, with the alignment that each needs. The first wins a tie.
_SIDES = {
    (1, 0): ("left", "center"),
    (-1, 0): ("right", "center"),
    (0, 1): ("center", "bottom"),
    (0, -1): ("center", "top"),
}
_GAP_POINTS = 5
_REACH = 0.06  # from a point to the middle of its label, as a share of the panel
_CLEAR = 0.055  # a label this far from everything needs no better place


def label_points(panel: Axes, labels: Sequence[tuple[str, Position]]) -> None:
    """Call it once all else is drawn, and the panel has its limits."""
    corner, far_corner = np.transpose([panel.get_xlim(), panel.get_ylim()])
    size = far_corner - corner
    taken = [(position - corner) / size for position in _drawn_positions(panel)]
    for text, position in labels:
        middles = {side: (position - corner) / size + _REACH * np.array(side) for side in _SIDES}
        room = {side: np.linalg.norm(taken - middle, axis=1).min() for side, middle in middles.items()}
        side = max(room, key=lambda side: min(room[side], _CLEAR))
        taken.append(middles[side])
        horizontal, vertical = _SIDES[side]
        offset = (_GAP_POINTS * side[0], _GAP_POINTS * side[1])
        panel.annotate(
            text, position, offset, textcoords="offset points", ha=horizontal, va=vertical, fontsize="x-small"
        )


def _drawn_positions(panel: Axes) -> list[np.ndarray]:
    """Every marker, and places along every line."""
    positions = []
    for line in panel.lines:
        corners = np.asarray(line.get_xydata())
        positions += list(corners)
        for start, end in pairwise(corners):
            positions += list(np.linspace(start, end, 20))
    return positions
