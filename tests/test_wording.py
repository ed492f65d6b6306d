import numpy as np
import pytest

from posearena.wording import counted


@pytest.mark.parametrize(
    ("count", "text"),
    [
        (0, "0 mice have lost their tail"),
        (np.int64(1), "1 mouse has lost its tail"),
        (1200, "1,200 mice have lost their tail"),
    ],
)
def test_nouns_and_verbs_agree_with_their_count(count, text):
    assert counted(count, "mouse", "has|have lost its|their tail") == text
