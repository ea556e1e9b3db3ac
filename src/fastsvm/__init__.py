"""Exact support vector machines, with proof that each answer is optimal."""

import lazy_loader

# Modules load on first use, because scikit-learn takes a second to import and the command line
# does not need it.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)

# `import *` and help() must work without the extras that these subpackages need.
__all__ = [name for name in _names if name not in ("distributed", "plots")]


def __dir__() -> list[str]:
    return __all__
