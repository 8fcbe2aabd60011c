-- These runs, parted by the traits in $names. A number with over $max_levels values is cut into
-- $ranges ranges.
with wanted as (
    select unnest($names) as name, generate_subscripts($names, 1) as position
),

ranked as (
    select
        * exclude (level),
        -- 8 and 8.0 are one level.
        dense_rank() over (
            partition by name order by value_number, if(value_number is null, value_text, null)
        ) as level,
        coalesce(
            if(value_text like '%.%', format('{:.6g}', value_number), null), value_text
        ) as shown
    from staging.run_traits
    where run_id in $run_ids and name in $names and value_text is not null
),

ranged as (
    select
        *,
        max(level) over setting > $max_levels
        and bool_and(value_number is not null) over setting as is_cut,
        if(is_cut, (level - 1) * $ranges // max(level) over setting, level) as place
    from ranked
    window setting as (partition by name)
),

named as (
    select
        run_id,
        name,
        place,
        if(
            is_cut,
            format('{:.3g} to {:.3g}', min(value_number) over one, max(value_number) over one),
            min(shown) over one
        ) as shown
    from ranged
    window one as (partition by name, place)
),

members as (
    select
        run_id,
        list(named.place order by position) as places,
        string_agg(name || '=' || coalesce(shown, '(unset)'), ' ' order by position) as label
    from runs
    cross join wanted
    left join named using (run_id, name)
    where run_id in $run_ids
    group by run_id
)

select min(label) as name, list(run_id order by run_id) as run_ids
from members
group by places
order by places
