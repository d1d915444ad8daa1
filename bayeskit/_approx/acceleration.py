"""Anderson acceleration: extrapolating a fixed-point iteration from its last steps."""

from collections import deque

import numpy as np

from bayeskit._problem import Floats

_MEMORY = 5
_MAX_GAIN = 4.0  # the longest move, in plain steps
_RIDGE = 1e-4  # keeps nearly parallel steps from giving a wild guess


class Accelerator:
    """Remembers points, and the plain step that the iteration proposed at each."""

    def __init__(self) -> None:
        self._last: tuple[Floats, Floats] | None = None
        self._point_changes: deque[Floats] = deque(maxlen=_MEMORY)
        self._step_changes: deque[Floats] = deque(maxlen=_MEMORY)

    def branch(self) -> "Accelerator":
        """Start on a nearby iteration with what was learned about this one."""
        other = Accelerator()
        other._point_changes.extend(self._point_changes)
        other._step_changes.extend(self._step_changes)
        return other

    def forget(self) -> None:
        self._point_changes.clear()
        self._step_changes.clear()

    def move(self, point: Floats, step: Floats, unit: Floats, damping: float) -> Floats:
        """Return the move to where ``unit * step`` should be smallest."""
        if self._last is not None:
            self._point_changes.append(point - self._last[0])
            self._step_changes.append(step - self._last[1])
        self._last = point, step
        move = damping * step
        if not self._step_changes:
            return move
        changes = np.array(self._step_changes)
        changes *= unit
        gram = changes @ changes.T
        gram += np.diag(_RIDGE * gram.diagonal() + 1e-100)
        shares = np.linalg.solve(gram, changes @ (unit * step))
        for share, of_point, of_step in zip(
            shares, self._point_changes, self._step_changes, strict=True
        ):
            move -= share * (of_point + damping * of_step)
        # Steps that grow point back to a fixed point which repels.
        scaled, plain = unit * move, unit * step
        if scaled @ plain <= 0:
            self.forget()
            return damping * step
        return move * min(
            _MAX_GAIN * np.linalg.norm(plain) / np.linalg.norm(scaled), 1.0
        )
