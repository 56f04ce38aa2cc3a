"""Tables, figures and significance tests, made from run records.

Nothing here imports torch, and only `published.py`, which quotes the paper, names a method.
"""

import harness  # noqa: F401 (it keeps the released names of this package working)
