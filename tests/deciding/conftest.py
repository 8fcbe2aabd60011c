import shutil

import pytest
from deciding.grid import RUNS
from models.given import build

from warehouse import Warehouse


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    """Shared: do not change it."""
    return build(tmp_path_factory.mktemp("grid"), RUNS)


@pytest.fixture
def own_grid(grid, tmp_path):
    return Warehouse(shutil.copytree(grid.path, tmp_path / "runs.warehouse"))
