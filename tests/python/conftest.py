import os

import assistants
import hypothesis
import numpy as np
import pytest
from servers import serving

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


@pytest.fixture(scope="session")
def served_models(tmp_path_factory):
    return assistants.train_all(tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="module")
def server(served_models):
    with serving(*served_models.values()) as started:
        yield started
