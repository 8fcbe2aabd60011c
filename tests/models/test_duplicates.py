"""Equal numbers make a run a copy of another only if nothing shows two trainings."""

import pytest
from runs.launches import Disk, Launch
from runs.log_writers import Console
from runs.trainings import Training

pytestmark = pytest.mark.slow


def test_trials_that_share_a_warmup_are_no_copies(warehouse, tmp_path):
    disk = Disk(tmp_path / "files")

    def train(name, number, *logs, max_steps=200, has_sidecars=False):
        training = Training(name, number, max_steps, shared_warmup=9, save_steps=0 if logs else 20)
        return Launch(disk, training, disk.folder(name), *logs, has_sidecars=has_sidecars)

    train("long", 1, has_sidecars=True).train_to(100)
    train("copy", 1, has_sidecars=True).train_to(40)
    train("other_plan", 2, max_steps=120).train_to(40)
    train("other_decay", 3, has_sidecars=True).train_to(40)
    train("crashed", 4, Console).train_to(20).die("out_of_memory")
    warehouse.ingest(disk.sources())
    found = warehouse.sql("select run_name, duplicate_of is not null from run_summary")
    copies = [name for name, is_copy in found.rows() if is_copy]
    assert (len(found), copies) == (5, ["copy"])
