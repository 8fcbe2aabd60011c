/*
description: >-
  The scheduler's number for a job, from a name such as slurm-77.out, train-48213_2.err or
  train.o48213. The tasks of an array share it. One row per console log whose name has one.
materialized: view
unique_key: [path]
columns:
  path: The log.
  job_number: A job that was submitted later has a higher one.
*/
with logs as (
    select distinct path from log_files
    where kind = 'console'
)

select
    path,
    coalesce(
        try_cast(regexp_extract(path, '/slurm-(\d+)[^/]*$', 1) as bigint),
        try_cast(regexp_extract(path, '[-_./](\d{4,})(_\d+)?\.(out|err)(\.gz)?$', 1) as bigint),
        try_cast(regexp_extract(path, '\.[oe](\d+)(\.gz)?$', 1) as bigint)
    ) as job_number
from logs
where job_number is not null
