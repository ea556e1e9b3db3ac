"""Linear SVMs on plain arrays, without scikit-learn.

settings -> objective -> model -> training, pegasos; kernel_dual serves kernel="linear".
"""

from .model import LinearModel
from .settings import LinearSettings
from .training import train

__all__ = ["LinearModel", "LinearSettings", "train"]
