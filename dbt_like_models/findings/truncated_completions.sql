/*
description: >-
  By the end, nearly every completion is cut off at the length cap, and so is scored unfinished.
finding:
  name: truncated_completions
  severity: warning
  priority: 16
  explains: [flat_reward]
per_run: true
vars:
  truncated_share:
    default: 0.9
    description: The share of completions at the length cap from which a run is warned.
*/
with caps as (
    select run_id, value_number as tokens from run_settings
    where name = 'max_completion_length' and value_number > 0
),

signals as (
    select
        run_signals.*,
        caps.tokens,
        -- Older trainers log only the mean length, which then lies within a fiftieth of the cap.
        if(
            signal = 'completion length',
            late_value >= 0.98 * caps.tokens,
            late_value >= $truncated_share
        ) as is_truncated
    from staging.run_signals
    left join caps using (run_id)
    where signal in ('truncated completions', 'completion length')
    qualify position = max(position) over (partition by run_id)
)

select
    run_id,
    -- Where half as many were cut off at first, the cap was too low from the start.
    if(early_value >= late_value / 2, 0, halfway_step) as first_step,
    last_step,
    if(
        signal = 'completion length',
        format('At the end, completions average {:.0f} tokens, so', late_value) || ' nearly all',
        format('At the end, {:.0f}% of the completions', 100 * late_value)
    )
    || ' are truncated at the length cap'
    || coalesce(format(' of {:.0f} tokens', tokens), '') || '.' as evidence
from signals
where entries >= $verdict_min_points and is_truncated
