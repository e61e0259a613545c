"""procab."""
