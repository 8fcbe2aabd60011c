/*
description: >-
  The runs that a stray job could have been meant to continue or replace, until a later job has
  trained one of them. One row per such log and run.
materialized: view
unique_key: [path, run_id]
columns:
  is_in_run_folder: The log lies in the run's own folder, so it surely concerns the run.
*/
select path, run_id, is_in_run_folder
from staging.stray_job_targets
anti join staging.stray_job_successors using (path)
