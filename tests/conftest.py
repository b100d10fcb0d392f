import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def reference_data():
    """The folder of public data sets that some tests check against."""
    folder = os.environ.get("SHIPHOLD_REFERENCE_DATA")
    if not folder:
        if os.environ.get("CI"):
            pytest.fail("CI must set SHIPHOLD_REFERENCE_DATA")
        pytest.skip("SHIPHOLD_REFERENCE_DATA is not set")
    return Path(folder)
