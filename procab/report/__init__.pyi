from .base_map import road_shapes
from .document import HeldOutResults, render_report
from .pages import Page, PageFiles
from .replays import build_replays

__all__ = ["HeldOutResults", "Page", "PageFiles", "build_replays", "render_report", "road_shapes"]
