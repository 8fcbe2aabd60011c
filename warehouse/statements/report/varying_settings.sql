-- Up to $most settings of each of these runs that may differ among some of them and matter. The
-- page applies the rule of staging.differing_settings to them, for the runs that a reader chooses.
with settings as (
    select
        *,
        dense_rank() over (partition by name order by level) as level_number,
        struct_pack(
            source, is_label, is_inert, was_chosen, is_switched_off, is_stand_in, gives_arguments,
            decides, follows
        ) as kind
    from staging.comparable_settings
    where run_id in $run_ids
),

candidates as (
    select name
    from settings
    group by name
    having
        (max(level_number) > 1 or count(*) < len($run_ids))
        and not (bool_and(is_inert) or bool_and(is_switched_off))
)

select
    run_id,
    list(distinct kind order by kind) as kinds,
    list_slice(
        list((name, value_text, level_number, kind) order by not was_chosen, prominence, name)
        filter (candidates.name is not null),
        1,
        $most
    ) as settings,
    count(candidates.name) > $most as is_cut_short
from settings
left join candidates using (name)
group by run_id
order by run_id
