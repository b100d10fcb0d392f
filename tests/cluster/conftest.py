import pytest

from tests.broker import missing
from tests.cluster.installation import Cluster
from tests.conftest import skip_outside_ci
from tests.serve.models import CONFIG, model_server


@pytest.fixture(scope="module")
def config():
    with model_server() as url:
        yield CONFIG.format(url=url)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, config):
    if reason := missing():
        skip_outside_ci(reason)
    with Cluster(tmp_path_factory.mktemp("cluster"), config) as running:
        yield running
