"""Static maps of matches, predictions and flows, and the style that the report's charts share."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
