"""How long work reports that it has advanced, and learns that it should stop."""

from collections.abc import Callable
from typing import Any

type Checkpoint = Callable[[], bool]
"""Called after each coarse step. Once it returns True, the work winds up with what it has."""


def never() -> bool:
    return False


class CallbackProgress:
    """A checkpoint that reports each step to scikit-learn's callbacks, as a subtask."""

    def __init__(self, estimator: Any, context: Any, **data: Any) -> None:
        self._arguments = {"estimator": estimator, **data}
        self._context = context.call_on_fit_task_begin(**self._arguments)
        self.stopped = False

    def __call__(self) -> bool:
        if not self.stopped:
            step = self._context.subcontext("step").call_on_fit_task_begin(**self._arguments)
            self.stopped = step.call_on_fit_task_end(**self._arguments)
        return self.stopped

    def close(self) -> None:
        self._context.call_on_fit_task_end(**self._arguments, reconstruction_attributes={})
