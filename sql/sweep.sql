/*
description: Which settings mattered among related runs, most first, and the outcome at each value.
if_empty: >-
  No setting varies among runs that lie in one folder and have the metric. -p 'pattern=*' compares
  runs from different folders.
params:
  pattern:
    type: pattern
    default: null
    help: Compare the runs whose name matches this glob. By default, siblings in a folder.
  metric:
    type: metric
    default: null
    help: The outcome, at its best. By default, the metric that most of the runs are judged by.
    one_of: select unnest([log_key, regexp_replace(log_key, '^eval_', '')]) from leaderboard
  by:
    type: text
    many: true
    default: null
    help: Compare only runs that share this setting or label, or their project or folder.
    one_of: select distinct name from staging.run_traits
*/
select
    sweep,
    parameter,
    value,
    runs,
    log_key,
    best,
    mean,
    rank_corr,
    n,
    note,
    effect,
    varies_with
from sweep_effects
where log_key is not null or $pattern is not null or $metric is null
order by sweep, sweep_id, effect desc nulls last, parameter asc, value_number asc, value asc
