"""Comparison by computer algebra. Slow to import and able to hang, so only a worker process imports it."""

from typing import Any

import sympy
from math_verify import LatexExtractionConfig, LatexNormalizationConfig, parse, verify

from rewards.maths.equality import Comparison

DIGITS = 60
# Units are already dealt with, and math-verify would take the `m` of `2m` for one.
_LATEX = LatexExtractionConfig(
    normalization_config=LatexNormalizationConfig(
        basic_latex=True, units=False, malformed_operators=True, nits=True, boxed="all", equations=False
    )
)


def equal(answer: str, reference: str, tolerance: float) -> bool:
    try:
        return Comparison(_same_expression, tolerance).equal(answer, reference)
    except (MemoryError, RecursionError):
        return False


def _read(text: str) -> Any:
    # Its own time limit needs signals and cannot stop a long multiplication. The worker is killed instead.
    found = parse(
        f"\\boxed{{{text}}}", [_LATEX], fallback_mode="no_fallback", extraction_mode="first_match", parsing_timeout=None
    )
    return found[0] if found else None


def _same_expression(answer: str, reference: str, tolerance: float) -> bool:
    given, wanted = _read(answer), _read(reference)
    if given is None or wanted is None:
        return False
    if all(isinstance(each, sympy.Expr) and each.is_number for each in (given, wanted)):
        return _same_number(given, wanted, tolerance)
    return bool(verify(wanted, given, timeout_seconds=None, float_rounding=15, allow_set_relation_comp=True))


def _same_number(given: Any, wanted: Any, tolerance: float) -> bool:
    """The margin is relative, where math-verify's is absolute and makes all tiny values equal."""
    try:
        given, wanted = (
            each.xreplace({decimal: sympy.Rational(str(decimal)) for decimal in each.atoms(sympy.Float)}).doit()
            for each in (given, wanted)
        )
        if given == wanted:
            return given not in (sympy.nan, sympy.zoo)
        if given.is_Rational and wanted.is_Rational:
            return bool(abs(given - wanted) <= abs(wanted) * sympy.Rational(tolerance))
        margin = abs(wanted.evalf(DIGITS)) * max(tolerance, 10.0 ** (10 - DIGITS))
        if not margin.is_finite:
            return False
        return bool(abs((given - wanted).evalf(DIGITS)) <= margin or (not margin and sympy.simplify(given) == 0))
    except Exception:
        return False  # SymPy raises errors of every kind for an answer that has no value.


# The parser builds its tables on first use, which must not count against the first answer's time limit.
_same_expression(r"\frac{x}{\sqrt{2}}", "x^2 + 1", 0.0)
