"""Python runs this as it starts. PYTHONWARNINGS cannot name all of a package's modules."""

import warnings

for category in DeprecationWarning, PendingDeprecationWarning, FutureWarning:
    warnings.filterwarnings("error", category=category, module=r"(posearena|bench)\b")
