/*
description: >-
  The name and number of the job that wrote a log, going by the file's name. train_bert-48213.out
  has the words train and bert, and the number 48213. One row per console log.
materialized: view
unique_key: [path]
columns:
  path: The log.
  job_words: The words, in lower case and with spaces between; NULL for Slurm's default name.
  telling_words: Those that could name a model or an experiment.
  job_number: >-
    The scheduler's number for the job, which the tasks of an array share; NULL if the name has
    none. A job that was submitted later has a higher one.
*/
with logs as (
    select distinct
        path,
        regexp_replace(
            lower(regexp_extract(path, '[^/]*$')), '\.((std)?(out|err)|log|txt|[oe]\d+)(\.gz)?$', ''
        ) as stem
    from log_files
    where kind = 'console'
),

split_names as (
    select
        path,
        list_filter(
            regexp_extract_all(stem, '[\pL\d]*\pL[\pL\d]*'), lambda word: word != 'slurm'
        ) as words,
        list_filter(
            words,
            lambda word:
            not regexp_full_match(word, 'train(ing)?|run|job|logs?|out(put)?|nohup|main|exp')
        ) as rare_words
    from logs
)

select
    path,
    nullif(array_to_string(words, ' '), '') as job_words,
    array_to_string(rare_words, ' ') as telling_words,
    coalesce(
        try_cast(regexp_extract(path, '/slurm-(\d+)[^/]*$', 1) as bigint),
        try_cast(regexp_extract(path, '[-_./](\d{4,})(_\d+)?\.(out|err)(\.gz)?$', 1) as bigint),
        try_cast(regexp_extract(path, '\.[oe](\d+)(\.gz)?$', 1) as bigint)
    ) as job_number
from split_names
