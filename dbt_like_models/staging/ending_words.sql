/*
description: The words for each way that a job can die. One row per end_reason but exceptions.
materialized: view
unique_key: [end_reason]
columns:
  end_reason: As in launches.
  words: The start of the sentence.
*/
select endings.end_reason, endings.words
from (
    values
    ('out_of_memory', 'It ran out of memory'),
    ('time_limit', 'It reached its time limit'),
    ('preempted', 'It was pre-empted'),
    ('nccl', 'NCCL failed'),
    ('interrupted', 'It was interrupted')
) as endings (end_reason, words)
