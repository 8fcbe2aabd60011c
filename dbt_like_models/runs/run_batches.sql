/*
description: The devices that a run trained on, and how many examples made a step. One row per run.
materialized: view
per_run: true
unique_key: [run_id]
columns:
  per_device_train_batch_size: >-
    Examples on one device at a time; after auto_find_batch_size, the size that was found.
  gradient_accumulation_steps: Batches whose gradients make one optimizer step.
  num_processes: Processes that trained together, on all machines; 1 under DataParallel.
  num_gpus: >-
    GPUs on all machines, under DataParallel or DDP alike; 0 on a CPU or TPU. The label num_gpus
    overrides it. A model that device_map spreads over several counts as one.
  effective_batch_size: >-
    Examples in one optimizer step: the size per device, times accumulation, times the devices that
    each had a batch of their own. NULL unless all three are known.
*/
with numbers as (
    select run_id, map(list(name), list(try_cast(value_number as integer))) as setting
    from run_settings
    where
        name in (
            'per_device_train_batch_size', 'gradient_accumulation_steps', 'auto_find_batch_size',
            '_n_gpu', 'distributed_state.num_processes', 'global_world_size', 'world_size',
            'local_rank', 'tpu_num_cores', 'split_batches', 'accelerator_config.split_batches',
            'tp_size', 'sequence_parallel_size', 'parallelism_config.tp_size',
            'parallelism_config.cp_size', 'parallelism_config.sp_size',
            'tensor_parallel_degree', 'pipeline_parallel_degree'
        )
        or (name = 'num_gpus' and source = 'label')
    group by run_id
),

layouts as (
    select
        run_id,
        runs.train_batch_size,
        setting,
        -- _n_gpu counts the GPUs of one process, so it is 1 under DDP however many there are.
        setting['_n_gpu'] as gpus_per_process,
        coalesce(
            setting['distributed_state.num_processes'],
            setting['global_world_size'],
            setting['world_size'],
            -- Trainers that saved no distributed_state gave a lone process the rank -1.
            case
                when setting['local_rank'] = -1 and gpus_per_process is not null
                    then coalesce(setting['tpu_num_cores'], 1)
            end
        )::bigint as num_processes,
        -- Processes that split a model or a sequence between them work on the same batch.
        greatest(
            1, setting['tp_size'], setting['parallelism_config.tp_size'],
            setting['tensor_parallel_degree']
        )::double
        * greatest(1, setting['sequence_parallel_size'], setting['parallelism_config.sp_size'])
        * greatest(1, setting['parallelism_config.cp_size'])
        * greatest(1, setting['pipeline_parallel_degree']) as processes_per_batch,
        1 in (setting['split_batches'], setting['accelerator_config.split_batches'])
            as splits_one_batch
    from runs
    left join numbers using (run_id)
),

batches as (
    select
        *,
        case
            when setting['auto_find_batch_size'] = 1 and train_batch_size is not null
                then train_batch_size // greatest(gpus_per_process, 1)
            else setting['per_device_train_batch_size']
        end::bigint as per_device_train_batch_size,
        coalesce(
            train_batch_size, per_device_train_batch_size * greatest(gpus_per_process, 1)
        ) as per_process,
        case when splits_one_batch then 1 else num_processes / processes_per_batch end
            as batches_at_once
    from layouts
)

select
    run_id,
    per_device_train_batch_size,
    setting['gradient_accumulation_steps']::bigint as gradient_accumulation_steps,
    num_processes,
    coalesce(
        setting['num_gpus'],
        -- ms-swift's args.json has no _n_gpu, and it gives each process one device.
        num_processes * coalesce(gpus_per_process, sign(setting['global_world_size']))
    ) as num_gpus,
    try_cast(batches_at_once * per_process * gradient_accumulation_steps as bigint)
        as effective_batch_size
from batches
