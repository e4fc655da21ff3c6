"""The screen that shows an export at work, and what came of it."""
