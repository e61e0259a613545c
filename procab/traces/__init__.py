"""From tables to fixes to trips: reading, cleaning and segmenting GPS logs. No map is needed.

A log passes through `sources` (what each input is), `fix_parser` (what its columns mean), `fixes`
(one table of fixes), `clean`, `cuts` and `segment` (trips). `fleet` runs those steps on logs of any
size. Fixes that arrive one at a time pass through `stream`, the same `fix_parser`, and `live`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
