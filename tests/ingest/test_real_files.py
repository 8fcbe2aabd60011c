import math

import pytest
from helpers import PUBLIC, needs_public


def test_the_samples_give_five_runs_and_their_train_rows(sample_warehouse):
    counts = "select (select count(*) from runs), (select count(*) from train_logs)"
    assert sample_warehouse.sql(counts).rows() == [(5, 669)]


def test_a_bare_infinity_is_infinity_in_sql(sample_warehouse):
    found = sample_warehouse.sql("""
        select run_name, step, grad_norm from train_logs join runs using (run_id)
        where run_name = 'whisper-small-clean' and isinf(grad_norm)
    """)
    assert found.rows() == [("whisper-small-clean", 200, math.inf)]


@pytest.mark.slow
@needs_public
def test_the_public_archive_gives_its_known_counts_and_passes_the_data_tests(warehouse):
    warehouse.ingest(PUBLIC)
    counts = warehouse.sql("""
        select
            (select count(*) from runs),
            (select count(distinct path) from state_files),
            (select count(*) from rejects where reason = 'lfs_pointer'),
            (select count(*) from train_logs),
            (select count(*) from train_metrics),
            (select count(*) from evals),
            (select count(*) from train_logs where isnan(grad_norm))
    """)
    assert counts.rows() == [(297, 877, 17, 76_796, 185_499, 23_155, 753)]
    assert [result for result in warehouse.test() if not result.passed] == []
