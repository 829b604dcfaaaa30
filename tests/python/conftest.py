import os

import hypothesis
import numpy as np
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

hypothesis.settings.register_profile(
    "plait",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("plait")


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield
