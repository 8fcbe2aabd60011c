/*
description: Mean, spread and 95% interval of runs that differ only in seed or fold; the best first.
if_empty: >-
  No two runs of one project differ only in a seed or a fold. If `query projects` shows them apart,
  join them with `label RUNS --set project=NAME`. -p by=NAME groups runs by a setting or a label.
params:
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
  metric:
    type: metric
    many: true
    default: null
    help: The outcome, at its best. By default, the metric that most of a project is judged by.
    one_of: select unnest([log_key, regexp_replace(log_key, '^eval_', '')]) from leaderboard
  by:
    type: text
    many: true
    default: null
    help: Group the runs that share this label or setting instead.
    one_of: select distinct name from staging.run_traits
paper_table:
  section: project
  row: group_name
  column: log_key
  mean: mean
  spread: std
  count: runs
  bold: against_best = 'best'
  note: note
*/
select
    project,
    group_name,
    log_key,
    runs,
    mean,
    std,
    ci_low,
    ci_high,
    against_best,
    note
from seed_groups
order by project, metric_place, place
