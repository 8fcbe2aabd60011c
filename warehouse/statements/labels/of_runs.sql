-- The labels of some runs, as `warehouse label` lists them.
select
    run_id,
    runs.run_name,
    labels.name,
    labels.value_text,
    labels.value_number
from labels
inner join runs using (run_id)
where run_id in $run_ids
order by runs.run_name, labels.name
