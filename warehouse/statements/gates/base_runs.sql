-- The runs to compare with. A single one is used even if it is excluded. Among several, copies and
-- excluded runs do not count.
select run_id, run_name from run_summary
where
    run_id in $found
    and run_id != $new_id
    and (len($found) = 1 or (not is_excluded and (duplicate_of in $found) is not true))
order by run_name
