"""How far is a finite random network from its Gaussian-process limit, as a random function?"""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi are imported on first use, so that `spherenets --help` loads no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
