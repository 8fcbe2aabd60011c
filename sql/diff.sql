/*
description: Two runs side by side; the settings that differ, then the outcomes.
params:
  a: {type: run, help: The first run.}
  b: {type: run, help: The second run.}
*/
with summary_lines as (
    select
        run_id,
        unnest([
            'run_name', 'status', 'verdict', 'main_finding', 'global_step', 'primary_metric',
            'best_step', 'converged_step', 'est_hours'
        ]) as name,
        unnest([
            run_name, status, verdict, main_finding, global_step::varchar, primary_metric,
            best_step::varchar, converged_step::varchar, format('{:.4g}', est_hours)
        ]) as shown,
        unnest(range(1, 10)) as position
    from run_summary
    where run_id in ($a, $b)
),

lines as (
    select
        run_id,
        if(name = 'run_name', 'run', 'outcome') as section,
        name,
        shown,
        position
    from summary_lines

    union all by name

    select
        run_id,
        'parameter' as section,
        name,
        value_text as shown,
        coalesce(value_number::varchar, value_text) as compared
    from run_settings
    where run_id in ($a, $b)
    -- The peak that was logged only stands in for a learning rate that no file gives.
    qualify name != 'peak_learning_rate' or count(*) filter (name = 'learning_rate') over () < 2

    union all by name

    select
        run_id,
        'outcome' as section,
        log_key || unnest([
            if(source = 'after_training', ' (after training)', ' (best)'), ' (final)'
        ]) as name,
        format('{:.6g}', unnest([best_value, final_value])) as shown
    from leaderboard
    where run_id in ($a, $b)
)

select
    section,
    name,
    max(shown) filter (run_id = $a) as a,
    max(shown) filter (run_id = $b) as b
from lines
where shown is not null
group by section, name, position
having
    section != 'parameter'
    or max(compared) filter (run_id = $a) is distinct from max(compared) filter (run_id = $b)
order by list_position(['run', 'parameter', 'outcome'], section), position nulls last, name
