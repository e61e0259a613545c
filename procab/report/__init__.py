"""The report: one self-contained HTML page about a model.

`document` fills the templates in `page/`. The other modules each prepare one part of its data.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
