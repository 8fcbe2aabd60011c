/*
description: >-
  The settings that people ask about, as typed columns. NULL means that no file gives the setting,
  and never that it had its default. run_settings has all the others. One row per run.
schema: main
materialized: table
per_run: true
unique_key: [run_id]
topic: runs
traps:
  - A run that saved only its state has NULL for most settings, so a filter on one drops it.
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  model_type: The architecture in config.json, such as bert or llama.
  learning_rate: The learning rate as set. Where only a state was saved, see peak_learning_rate.
  peak_learning_rate: The highest rate that was logged; often a little below the one that was set.
  lr_scheduler_type: The schedule, such as linear or cosine.
  warmup_steps: >-
    Steps of warm-up, whether it was set in steps or as a share; 0 under a schedule that has none.
  warmup_ratio: The warm-up as a share of max_steps; 0.1 for a tenth.
  optim: The optimizer, such as adamw_torch.
  weight_decay: The optimizer's weight decay.
  max_grad_norm: The norm at which gradients were clipped.
  label_smoothing_factor: The label smoothing; 0 for none.
  num_train_epochs: >-
    Epochs planned. Where max_steps overrode the argument, it is the epochs that those steps make.
    NULL for a dataset with no length.
  max_steps: Optimizer steps planned, whether they were set or follow from the epochs.
  seed: The Trainer's seed.
  mixed_precision:
    description: bf16, fp16, or no, with which the model trained in the type that it was loaded in.
    tests: [{accepted_values: [bf16, fp16, 'no']}]
  gradient_checkpointing: Activations were recomputed to save memory.
  max_length: The longest sequence, from the argument max_seq_length, max_length or cutoff_len.
  peft_type: The kind of adapter, such as LORA; NULL if the run saved none.
  lora_rank: The rank r of its LoRA adapter; NULL for a run without LoRA.
  lora_alpha: That adapter's alpha.
  lora_dropout: That adapter's dropout.
  dataset: The argument dataset or dataset_name, which few scripts save.
  train_samples: Examples in the train set, where a results file gives them.
  trainer_run_name: The Trainer's argument run_name, by which W&B and MLflow know the run.
  output_dir: >-
    The Trainer's argument output_dir, as written on the machine that trained. A login in it may be
    a pseudonym.
*/
with settings as (
    select
        run_id,
        map(list(name), list(value_number)) as numbers,
        map(list(name), list(nullif(value_text, ''))) as texts,
        -- Some argument files hold LoRA's defaults even where the whole model is tuned.
        bool_or(
            (name like '%_type' and value_text like '%lora')
            or (name like 'use_%' and value_number = 1)
            or (name in ('lora_rank', 'lora_r') and source in ('label', 'trial_params'))
        ) as asks_for_lora
    from run_settings
    where
        name in (
            'model_type', 'learning_rate', 'lr_scheduler_type', 'warmup_steps', 'warmup_ratio',
            'optim', 'weight_decay', 'max_grad_norm', 'label_smoothing_factor', 'seed', 'bf16',
            'fp16', 'gradient_checkpointing', 'peft_type', 'lora_rank', 'lora_r', 'lora_alpha',
            'lora_dropout', 'use_peft', 'use_lora', 'finetuning_type', 'train_type', 'tuner_type',
            'dataset', 'dataset_name', 'train_samples', 'run_name', 'output_dir'
        )
        -- A state rounds its epochs up, and a model's max_length is that of what it generates.
        or (
            name in ('num_train_epochs', 'max_steps', 'max_seq_length', 'max_length', 'cutoff_len')
            and source not in ('trainer_state.json', 'config.json')
            and not ends_with(source, '/model_config')
        )
    group by run_id
),

lora_adapters as (
    select
        run_id,
        max(value_number) filter (name = 'r') as lora_rank,
        max(value_number) filter (name = 'lora_alpha') as lora_alpha,
        max(value_number) filter (name = 'lora_dropout') as lora_dropout
    from params
    where contains(source, 'adapter_config')
    group by run_id
    having bool_or(name = 'peft_type' and value_text = 'LORA')
),

plans as (
    select
        run_id,
        coalesce(nullif(runs.max_steps, 0), try_cast(numbers['max_steps'] as bigint)) as steps,
        numbers['max_steps'] is not null as steps_were_set,
        -- A run at epoch 1 after 100 of its 250 steps will train for 2.5 epochs.
        runs.epoch * runs.max_steps / nullif(runs.global_step, 0) as epochs_of_steps,
        case
            -- Arguments that the state contradicts were written by another launch.
            when
                not steps_were_set
                and ceil(numbers['num_train_epochs'])
                = ceil(coalesce(runs.num_train_epochs, numbers['num_train_epochs']))
                then numbers['num_train_epochs']
            when runs.source != 'state' then if(steps_were_set, null, runs.num_train_epochs)
            when runs.num_train_epochs is null or epochs_of_steps is null then null
            -- Old Trainers round an epoch's steps down, and so end up to a step an epoch short.
            when
                not steps_were_set
                and epochs_of_steps * (1 + runs.num_train_epochs / steps) > runs.num_train_epochs
                then runs.num_train_epochs
            else least(format('{:.4g}', epochs_of_steps)::double, runs.num_train_epochs)
        end as epochs,
        numbers['warmup_steps'] as given_steps,
        numbers['warmup_ratio'] as given_ratio,
        coalesce(texts['lr_scheduler_type'] in ('constant', 'reduce_lr_on_plateau'), false)
            as ignores_warmup,
        case
            when ignores_warmup then 0
            when coalesce(given_steps, 0) = 0 then coalesce(given_ratio, given_steps)
            -- From transformers 5, which has no warmup_ratio of its own, steps below 1 are a share.
            when given_steps < 1 and coalesce(given_ratio, given_steps) = given_steps
                then given_steps
        end as warmup_share,
        ceil(
            case
                when warmup_share is null then given_steps
                when warmup_share = 0 then 0
                else warmup_share * steps
            end
        ) as warmup_steps
    from runs
    left join settings using (run_id)
)

select
    run_id,
    facts.run_name,
    run_labels.project,
    facts.base_model,
    texts['model_type'] as model_type,
    numbers['learning_rate'] as learning_rate,
    train_stats.peak_learning_rate,
    texts['lr_scheduler_type'] as lr_scheduler_type,
    try_cast(plans.warmup_steps as bigint) as warmup_steps,
    coalesce(plans.warmup_share, plans.warmup_steps / plans.steps) as warmup_ratio,
    texts['optim'] as optim,
    numbers['weight_decay'] as weight_decay,
    numbers['max_grad_norm'] as max_grad_norm,
    numbers['label_smoothing_factor'] as label_smoothing_factor,
    batches.per_device_train_batch_size,
    batches.gradient_accumulation_steps,
    batches.num_gpus,
    batches.num_processes,
    batches.effective_batch_size,
    plans.epochs as num_train_epochs,
    plans.steps as max_steps,
    -- A double would round a long seed.
    try_cast(texts['seed'] as bigint) as seed,
    case
        when numbers['bf16'] = 1 then 'bf16'
        when numbers['fp16'] = 1 then 'fp16'
        when numbers['fp16'] = 0 then 'no'
    end as mixed_precision,
    numbers['gradient_checkpointing'] = 1 as gradient_checkpointing,
    try_cast(
        coalesce(numbers['max_seq_length'], numbers['max_length'], numbers['cutoff_len']) as bigint
    ) as max_length,
    texts['peft_type'] as peft_type,
    try_cast(
        coalesce(
            lora_adapters.lora_rank,
            if(asks_for_lora, coalesce(numbers['lora_rank'], numbers['lora_r']), null)
        ) as bigint
    ) as lora_rank,
    coalesce(lora_adapters.lora_alpha, if(asks_for_lora, numbers['lora_alpha'], null))
        as lora_alpha,
    coalesce(lora_adapters.lora_dropout, if(asks_for_lora, numbers['lora_dropout'], null))
        as lora_dropout,
    coalesce(texts['dataset'], texts['dataset_name']) as dataset,
    try_cast(numbers['train_samples'] as bigint) as train_samples,
    texts['run_name'] as trainer_run_name,
    texts['output_dir'] as output_dir
from staging.run_facts as facts
inner join staging.run_labels using (run_id)
inner join staging.run_batches as batches using (run_id)
inner join plans using (run_id)
left join settings using (run_id)
left join lora_adapters using (run_id)
left join staging.train_stats using (run_id)
