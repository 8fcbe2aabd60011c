/*
description: The words for each way that a job can die. One row per kind of end_reason.
materialized: view
unique_key: [end_reason]
columns:
  end_reason: As in launches, up to any colon.
  words: The start of the sentence.
*/
select endings.end_reason, endings.words
from (
    values
    ('out_of_memory', 'It ran out of memory'),
    ('time_limit', 'It reached its time limit'),
    ('preempted', 'It was pre-empted'),
    ('exception', 'It raised an exception'),
    ('died', 'It died'),
    ('nccl', 'NCCL failed'),
    ('interrupted', 'It was interrupted')
) as endings (end_reason, words)
