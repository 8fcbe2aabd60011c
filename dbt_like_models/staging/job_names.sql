/*
description: >-
  The name of the job that wrote a log: the words of the file's name, without its numbers. For
  train_bert-48213.out they are train and bert. One row per console log.
materialized: view
unique_key: [path]
columns:
  path: The log.
  job_words: The words, in lower case and with spaces between; NULL for Slurm's default name.
  telling_words: Those that could name a model or an experiment.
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
    array_to_string(rare_words, ' ') as telling_words
from split_names
