import pytest
from hypothesis import HealthCheck, settings
from hypothesis.configuration import set_hypothesis_home_dir

# The examples are seeded, none is saved, and a slow machine fails no test.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def hypothesis_home(tmp_path_factory):
    """Hypothesis writes caches even with no database. This keeps them out of the project."""
    set_hypothesis_home_dir(tmp_path_factory.mktemp("hypothesis"))
