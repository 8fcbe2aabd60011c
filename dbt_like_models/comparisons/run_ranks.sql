/*
description: >-
  Where each run stands on each metric, among all runs and within its project. One row per row of
  leaderboard.
schema: main
materialized: view
unique_key: [run_id, log_key]
columns:
  rank: >-
    From 1, with ties sharing a rank; NULL for a duplicate, an excluded run, or one with no best.
  project_rank: The rank among the runs of its project.
*/
with entries as (
    select
        run_id,
        chosen.run_name,
        chosen.project,
        leaderboard.log_key,
        leaderboard.best_value,
        case
            when not chosen.is_counted then null
            when leaderboard.higher_is_better then -leaderboard.best_value
            else leaderboard.best_value
        end as cost
    from leaderboard
    inner join staging.chosen_runs as chosen using (run_id)
)

select
    * exclude (cost),
    case
        when cost is not null then rank() over (partition by log_key order by cost nulls last)
    end as rank,
    case
        when cost is not null
            then rank() over (partition by log_key, project order by cost nulls last)
    end as project_rank
from entries
