"""A program written against the first release keeps working. Additions are free."""

from helpers import ROOT
from public_api import describe

RELEASED = set((ROOT / "tests/data/released-api.txt").read_text().splitlines())


def test_all_that_was_released_is_still_there_and_needs_nothing_more(sample_warehouse, tmp_path):
    now = describe(sample_warehouse, tmp_path)
    # What was required may have become optional.
    kept = now | {f"{line.partition(' = ')[0]} required" for line in now}
    assert sorted(RELEASED - kept) == []

    def owner(line):
        return line.removeprefix("query ").split()[1]

    released_owners = {owner(line) for line in RELEASED}
    released_owners |= {
        line.split()[2].split(".")[0] for line in RELEASED if "query column" in line
    }
    newly_required = (line for line in now - RELEASED if line.endswith(" required"))
    assert [line for line in newly_required if owner(line) in released_owners] == []
