-- The runs whose name a later run goes by too, each with that later run.
select named.run_id, named.wanted_name, latest.run_id as latest_id, latest.run_name
from staging.namesakes as named
inner join runs as latest on named.latest_name = latest.run_name
where named.run_id != latest.run_id
order by named.run_name
