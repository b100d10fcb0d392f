import pytest

from tests.serve.models import CONFIG, model_server


@pytest.fixture(scope="module")
def config():
    with model_server() as url:
        yield CONFIG.format(url=url)
