"""The registry of scorers. A new scorer is one module and one line here."""

from rewards.scorers import exact, format, math, python
from rewards.scorers.base import Scorer

SCORERS: dict[str, type[Scorer]] = {
    "math": math.Math,
    "exact": exact.Exact,
    "format": format.Format,
    "python": python.Python,
}
