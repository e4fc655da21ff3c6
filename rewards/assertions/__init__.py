"""Running assertions against model-written code that cannot tamper with them.

The assertions run in one sandbox (`examiner.py`) and the code in another (`candidate.py`). Only plain data and opaque
handles pass between them (`channel.py`), so the code never sees the assertions, and never takes part in a comparison.
Those three files run as scripts with only the standard library.
"""
