from .running import Server, serve

__all__ = ["Server", "serve"]
