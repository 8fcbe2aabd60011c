-- Each value of each setting that varies in a sweep, with the runs that have it.
with trials as (
    select
        sweep_id,
        name as parameter,
        level,
        bool_or(higher_is_better) as higher_is_better,
        bool_and(source = 'label') as is_label,
        list(run_id order by run_id) as run_ids
    from sweep_trials
    group by sweep_id, name, level
),

effects as (
    select *, coalesce(value_number::varchar, value) as level from sweep_effects
),

companions as (
    select sweep_id, lead_name as parameter, list(name order by name) as companions
    from staging.sweep_factors
    where name != lead_name
    group by sweep_id, lead_name
)

select *
from effects
inner join trials using (sweep_id, parameter, level)
left join companions using (sweep_id, parameter)
order by sweep, sweep_id, effect desc nulls last, parameter, value_number, value
