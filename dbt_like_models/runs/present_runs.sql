/*
description: >-
  The runs that still have a file where they train. A job's output that lies elsewhere does not
  count for a run with a folder of its own. One row per such run.
materialized: view
unique_key: [run_id]
*/
select run_id
from state_files
-- A state that was caught half-written is still there.
where is_present or path in (select rejects.path from rejects)
union
select run_id
from log_files
inner join runs using (run_id)
where log_files.is_present and (log_files.kind != 'console' or runs.source = 'console')
