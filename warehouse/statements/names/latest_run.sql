-- The latest of the runs that go by one name.
select latest.run_id
from staging.namesakes as named
inner join runs as latest on named.latest_name = latest.run_name
where $run in (named.run_id, named.run_name, named.wanted_name)
order by named.run_name
limit 1
