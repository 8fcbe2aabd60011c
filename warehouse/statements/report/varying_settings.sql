-- Up to $most settings of each of these runs that could affect the result, but for those that all
-- share.
with settings as (
    select
        run_id,
        name,
        value_text,
        source = 'label' as is_label,
        source in ('label', 'trial_params') as was_chosen,
        setting_roles.prominence,
        dense_rank() over (
            partition by name order by coalesce(value_number::varchar, value_text)
        ) as level
    from run_settings
    inner join staging.setting_roles using (name)
    where
        run_id in $run_ids
        and value_text is not null
        and (setting_roles.role is distinct from 'inert' or is_label)
),

varying as (
    select name from settings
    group by name
    having max(level) > 1 or count(*) < len($run_ids)
)

select
    run_id,
    list_slice(
        list((name, value_text, level, is_label) order by not was_chosen, prominence, name),
        1,
        $most
    ) as settings
from settings
semi join varying using (name)
group by run_id
