"""Pictures, in the manner of scikit-learn's Displays. They need the extra `plots`.

`from_estimator` computes and draws. The display keeps what it computed, so `plot` can draw it
again, and keeps its `ax_`, `figure_` and artists for restyling.
"""

from ._boundary import BoundaryDisplay
from ._convergence import ConvergenceDisplay
from ._nu import NuDisplay
from ._slackness import SlacknessDisplay

__all__ = ["BoundaryDisplay", "ConvergenceDisplay", "NuDisplay", "SlacknessDisplay"]
