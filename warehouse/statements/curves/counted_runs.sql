-- Of these runs, those that are neither excluded nor a copy of another of them.
with plotted as (
    select run_id, duplicate_of from run_summary
    where run_id in $run_ids and not is_excluded
)

select run_id from plotted
anti join plotted as originals on plotted.duplicate_of = originals.run_id
