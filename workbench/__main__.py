"""`python -m workbench` is the same as `lwb`."""

from workbench.cli import main

main(prog_name="lwb")
