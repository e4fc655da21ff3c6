"""A process that folds SFT's adapter into the model, with ms-swift's own export."""

from __future__ import annotations

from swift.pipelines import export_main

from .link import Link


def install() -> None:
    """Nothing of ms-swift's needs replacing."""


def main() -> None:
    export_main()
    Link().put(0, "merged")
