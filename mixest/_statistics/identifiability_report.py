"""The answer to whether a fitted mixture is the only one with its distribution."""

import textwrap
from dataclasses import dataclass
from typing import Literal

type Status = Literal["identifiable", "locally identifiable", "not identifiable", "undetermined"]


@dataclass(frozen=True, repr=False)
class IdentifiabilityReport:
    """Whether other parameters give the same distribution, apart from relabelling components.

    Attributes
    ----------
    status : str
        "identifiable" if none do, "locally identifiable" if none nearby do, "not identifiable"
        if some do, and "undetermined" if no test settles it.
    condition : str
        The name of the test that decided, such as "trial count" or "Kruskal".
    reason : str
        What that test found, in words.
    separation : float
        The distance between the two closest components, in the probability on which they
        differ most. Infinite for one component.
    smallest_weight : float
        The weight of the rarest component.
    smallest_singular_value : float
        Of the components' distributions over outcomes, each scaled to unit length: 1 if they
        share no outcome, and 0 (to about 1e-8) if they are linearly dependent.
    """

    status: Status
    condition: str
    reason: str
    separation: float
    smallest_weight: float
    smallest_singular_value: float

    def __repr__(self) -> str:
        return "\n".join(
            [
                f"{self.status.capitalize()} ({self.condition})",
                textwrap.fill(self.reason, 88, initial_indent="  ", subsequent_indent="  "),
                f"  separation               {self.separation:.3g}",
                f"  smallest weight          {self.smallest_weight:.3g}",
                f"  smallest singular value  {self.smallest_singular_value:.3g}",
            ]
        )


type Verdict = tuple[Status, str, str]
