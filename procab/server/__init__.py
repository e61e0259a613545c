"""The HTTP server of `procab serve`. Each handler parses a request, calls the API and writes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
