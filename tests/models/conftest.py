import pytest
from helpers import KNOWN
from team import build_team

from warehouse import Warehouse


@pytest.fixture(scope="session")
def known(tmp_path_factory):
    """Real Trainer runs whose story was set on purpose. Shared: do not change it."""
    warehouse = Warehouse(tmp_path_factory.mktemp("known") / "runs.warehouse")
    warehouse.ingest(KNOWN)
    return warehouse


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    """Shared: do not change it."""
    return build_team(tmp_path_factory.mktemp("team"))
