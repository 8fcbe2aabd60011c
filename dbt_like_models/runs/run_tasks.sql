/*
description: >-
  What kind of answer a run's model gives, as its settings and keys tell. One row per run.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  task:
    description: >-
      language, for a choice among tokens; classification, for one among classes; other, where the
      loss is known to be no such choice's; NULL where nothing says.
    tests: [{accepted_values: [language, classification, other]}]
  size: The size of the vocabulary, or the number of classes; NULL where no file gives it.
  is_regression: It predicts a number, so its loss is in that number's units.
  accumulation_steps: The run's gradient_accumulation_steps.
*/
with settings as (
    select
        run_id,
        -- An event file names the architecture that was loaded, and not the one that was trained.
        max(value_text) filter (name = 'architectures' and source = 'config.json') as architectures,
        max(value_text) filter (name = 'task_type') as adapter_task,
        max(value_text) filter (name = 'problem_type') as problem_type,
        max(value_number) filter (name in ('vocab_size', 'text_config.vocab_size')) as vocab_size,
        max(value_number) filter (name = 'num_labels') as num_labels,
        max(value_number) filter (name = 'gradient_accumulation_steps') as accumulation_steps,
        bool_or(name in ('predict_with_generate', 'packing')) as has_language_trainer
    from params
    where
        source not like '%results.json'
        -- No model has a count outside this range.
        and coalesce(value_number between 0 and 1e9, true)
        and name in (
            'architectures', 'task_type', 'problem_type', 'vocab_size', 'text_config.vocab_size',
            'num_labels', 'gradient_accumulation_steps', 'predict_with_generate', 'packing'
        )
    group by run_id
),

logged_keys as (
    select run_id, log_key from staging.train_keys
    union
    select run_id, log_key from evals
),

language_logs as (
    select distinct run_id
    from logged_keys
    where regexp_matches(log_key, '(?i)token_acc|perplexity|(^|_)ppl$|bleu|rouge')
),

tasks as (
    select
        run_id,
        settings.* exclude (run_id),
        -- Preference losses choose one of two answers.
        objective in ('dpo', 'reward_model') as compares_pairs,
        case
            when compares_pairs then 'classification'
            when objective != 'supervised' then 'other'
            when problem_type in ('regression', 'multi_label_classification') then 'other'
            -- An adapter's task stands over the architecture, which may be its base model's.
            when adapter_task in ('CAUSAL_LM', 'SEQ_2_SEQ_LM') then 'language'
            when adapter_task in ('SEQ_CLS', 'TOKEN_CLS') then 'classification'
            when architectures like '%Classification' then 'classification'
            when regexp_matches(architectures, '(LM|LMHeadModel|Generation|MTModel)$')
                then 'language'
            when regexp_matches(architectures, '(ForCTC|Answering|Detection|Segmentation)$')
                then 'other'
            when has_language_trainer or language_logs.run_id is not null then 'language'
        end as task
    from staging.run_objectives
    left join settings using (run_id)
    left join language_logs using (run_id)
)

select
    run_id,
    task,
    case
        when task = 'language' then vocab_size
        when compares_pairs then 2
        -- A model with one label gives a score, which may be trained in any way.
        when architectures like '%Classification' and num_labels > 1 then num_labels
    end as size,
    coalesce(problem_type = 'regression', false) as is_regression,
    accumulation_steps
from tasks
