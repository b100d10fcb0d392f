import pytest

from tests.router.rig import Rig


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path) as running:
        yield running
