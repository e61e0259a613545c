"""The one exception that users are meant to see."""


class ProcabError(Exception):
    """Something in the user's files or request, told in plain words with its remedy."""
