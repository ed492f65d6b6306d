"""Python runs this as it starts, in every process that a test leads to."""

import os
import sys
import warnings

# PYTHONWARNINGS cannot name all of a package's modules.
for category in DeprecationWarning, PendingDeprecationWarning, FutureWarning:
    warnings.filterwarnings("error", category=category, module=r"(posearena|bench)\b")

# Its children do not inherit FRESH_PYTHON.
if not os.environ.pop("FRESH_PYTHON", None) and "FORK_SERVER" in os.environ:
    import fork_server

    fork_server.hand_over(os.environ["FORK_SERVER"], sys.orig_argv[1:])
