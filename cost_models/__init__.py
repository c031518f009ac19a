"""The cost models of matmuls, attention and other ops: legality, L1, time and error. See __init__.pyi for names."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
