/*
description: What a setting's name says about its part in a comparison. One row per name.
materialized: table
unique_key: [name]
columns:
  role:
    description: >-
      inert: it cannot affect the result. seed: it tells repeats apart. data: it says which data or
      task was used. scales_loss: it is a factor in the loss and the rewards. NULL for the rest.
    tests: [{accepted_values: [inert, seed, data, scales_loss]}]
  counts_examples: It is the size of the train set or of the eval set.
  chooses_test: >-
    It says what the run is evaluated on. Runs that were trained on more or less of the data still
    face the same test.
  decides: model if it says which model was tuned; length if the planned steps depend on it.
  prominence: Of settings that vary as one, that with the lowest number names them.
*/
with names as (
    select distinct name
    from run_settings
)

select
    name,
    case
        when regexp_full_match(name, '(?i)(.*[_.])?(seed|random_state|k?fold(_idx|_id|_index)?)')
            then 'seed'
        -- These look inert, but decide which examples are seen or how the model is used.
        when name in ('dataloader_drop_last', 'do_sample', 'do_lower_case', 'do_train') then null
        when regexp_full_match(
            name,
            '(logging|log|save|hub|ddp|do|push_to|report|include|torch_compile|dataloader)(_.*)?'
            || '|eval_(steps|strategy|delay|on_start|accumulation_steps|do_concat_batches)'
            || '|(per_device_)?eval_batch_size|batch_eval_metrics|prediction_loss_only'
            || '|disable_tqdm|overwrite_.*|skip_memory_metrics|remove_unused_columns|use_cache'
            || '|.*num_(workers|proc)|.*(local_rank|process_index)|gradient_checkpointing.*'
            || '|torch_empty_cache_steps|enable_jit_checkpoint|inference_mode|.*_version|vllm_.*'
            || '|run_name|output_dir|resume_from_checkpoint'
        ) then 'inert'
        when regexp_full_match(
            name,
            '(finetuning_)?task(_name)?|dataset(_name|_config_name)?|(train|eval)_samples'
            || '|num_labels'
        ) then 'data'
        when regexp_full_match(
            name,
            '(pref_|dpo_|orpo_)?beta|label_smoothing(_factor)?|loss_type|(cpo|rpo)_alpha|kl_coef'
            || '|simpo_gamma|(un)?desirable_weight|router_aux_loss_coef'
        ) then 'scales_loss'
    end as role,
    name in ('train_samples', 'eval_samples') as counts_examples,
    coalesce(role = 'data', false) and not counts_examples as chooses_test,
    case
        when name = 'model_type' or name like '%name_or_path' then 'model'
        when regexp_matches(
            name,
            '^(num_train_epochs|gradient_accumulation_steps|train_samples|_n_gpu)$'
            || '|train_batch_size$|num_processes$|^dataset|fold'
        ) then 'length'
    end as decides,
    coalesce(
        list_position(
            [
                'task', 'task_name', 'finetuning_task', 'dataset', 'dataset_name', 'train_samples',
                'learning_rate', 'peak_learning_rate', 'base_model_name_or_path',
                'model_name_or_path', '_name_or_path', 'model_type', 'r',
                'per_device_train_batch_size', 'num_train_epochs'
            ],
            name
        ),
        99
    ) as prominence
from names
