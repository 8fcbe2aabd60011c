-- The projects whose checkpoint to ship may be another one once the pattern has narrowed them.
with marked as (select *, run_id in $run_ids as is_chosen from run_summary)

select marked.project
from marked
left join marked as originals on marked.duplicate_of = originals.run_id
left join marked as copies on marked.run_id = copies.duplicate_of
group by marked.project
having
    bool_or(marked.is_chosen)
    and bool_or(not (marked.is_chosen and originals.is_chosen and copies.is_chosen))
