"""A small draw of the simulation. `scripts/score_health.py` makes the large one."""

import pytest
from given_runs import build
from models import simulated

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    runs = simulated.archive(healthy_runs=1000, runs_per_fault=20)
    return simulated.outcomes(build(tmp_path_factory.mktemp("simulated"), runs))


@pytest.mark.parametrize("kind", simulated.HEALTHY)
def test_healthy_runs_never_fail_and_are_seldom_warned(outcomes, kind):
    found = outcomes[kind.__name__]
    assert found["failed"] == 0
    assert max(found["warning"], found["regressed"]) <= 0.02 * found["runs"]


@pytest.mark.parametrize("fault", simulated.FAULTS)
def test_each_fault_is_caught(outcomes, fault):
    found = outcomes[fault.__name__]
    assert found["ok"] <= 0.1 * found["runs"]
    assert sum(found[verdict] for verdict in simulated.FAULTS[fault]) >= 0.85 * found["runs"]
