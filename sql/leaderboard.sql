/*
description: Runs ranked by their best value of a metric, overall and within their project.
params:
  metric:
    type: metric
    default: null
    help: A metric, such as eval_wer or wer. By default, that which most runs are judged by.
    one_of: select unnest([log_key, regexp_replace(log_key, '^eval_', '')]) from leaderboard
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
  others: {type: integer, default: 6, help: The most other metrics to list for a run.}
*/
with candidates as (
    select
        leaderboard.log_key,
        leaderboard.source,
        leaderboard.log_key = run_summary.deciding_metric as is_judged_by
    from leaderboard
    inner join run_summary using (run_id)
    semi join staging.chosen_runs using (run_id)
    where coalesce(leaderboard.log_key in ($metric, 'eval_' || $metric), true)
),

chosen as (
    select log_key
    from candidates
    group by log_key
    -- A name as typed wins: loss is the train loss. Left to choose, evals go before train series.
    order by
        log_key = $metric desc,
        bool_or(is_judged_by and source != 'train') desc,
        count(*) filter (is_judged_by) desc,
        count(*) desc,
        log_key asc
    limit 1
),

entries as (
    select leaderboard.*, run_ranks.rank, run_ranks.project_rank
    from leaderboard
    semi join chosen using (log_key)
    inner join run_ranks using (run_id, log_key)
),

at_best as (
    select
        run_id,
        evals.log_key,
        arg_max(evals.value, evals.log_index) as value
    from evals
    inner join entries using (run_id)
    semi join leaderboard
        on evals.run_id = leaderboard.run_id and evals.log_key = leaderboard.log_key
    where
        evals.log_key != entries.log_key
        and evals.step = entries.best_step
        and not evals.is_post_training
    group by run_id, evals.log_key

    union all

    select
        run_id,
        leaderboard.log_key,
        leaderboard.final_value
    from leaderboard
    inner join entries using (run_id, source)
    where source = 'after_training' and leaderboard.log_key != entries.log_key
),

listed as (
    select
        run_id,
        list(
            -- Beside the train loss, the eval loss needs its whole name.
            format(
                '{}={:.5g}',
                coalesce(
                    nullif(regexp_replace(at_best.log_key, '^eval_', ''), chosen.log_key),
                    at_best.log_key
                ),
                value
            )
            order by length(at_best.log_key), at_best.log_key
        ) as metrics
    from at_best
    cross join chosen
    group by run_id
)

select
    entries.run_name,
    entries.rank,
    entries.log_key,
    entries.best_value,
    entries.best_step,
    entries.verdict,
    nullif(concat_ws(
        ' ',
        nullif(array_to_string(listed.metrics[1:greatest($others, 0)], ' '), ''),
        if(len(listed.metrics) > $others, format('(+{} more)', len(listed.metrics) - $others), null)
    ), '') as others_at_best,
    nullif(concat_ws(
        '; ',
        if(count(distinct entries.scale) over () > 1, 'mixed scales: ' || entries.scale, null),
        if(count(distinct entries.higher_is_better) over () > 1, 'mixed directions', null),
        if(
            count(distinct entries.loss_objective) over () > 1,
            'mixed objectives: ' || entries.loss_objective,
            null
        ),
        if(entries.source = 'after_training', 'measured after training', null),
        if(entries.source = 'train', 'smoothed', null),
        if(run_summary.duplicate_of is not null, 'duplicate', null),
        if(run_summary.is_excluded, 'excluded', null)
    ), '') as note,
    entries.project,
    entries.project_rank
from entries
inner join run_summary using (run_id)
left join listed using (run_id)
order by entries.rank nulls last, entries.run_name
