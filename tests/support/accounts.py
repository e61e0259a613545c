"""Compare models that were fitted on different files of the same trips."""

import procab


def files_without_account(model, path):
    """Save a model less its account of the input, and return the bytes of both its files."""
    procab.Model(model.fitted.with_account(procab.Ledger())).save(path)
    return path.read_bytes(), path.with_name(f"{path.name}.private").read_bytes()
