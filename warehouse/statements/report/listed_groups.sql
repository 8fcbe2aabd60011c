-- Up to $most_groups groups of seeds of each project, each with up to $most_runs of its runs.
select
    seed_groups.*,
    count(*) over (partition by project) as total_groups,
    (
        select list_slice(list(run_id order by run_id), 1, $most_runs) from staging.repeats
        where repeats.project = seed_groups.project and repeats.group_id = seed_groups.group_id
    ) as run_ids
from seed_groups
qualify place <= $most_groups
order by project, place
