"""`python -m procab`."""

from procab.cli import main

main(prog_name="procab")
