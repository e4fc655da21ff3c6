"""REPORT.md: what came of a run, and whether its record bears that out."""
