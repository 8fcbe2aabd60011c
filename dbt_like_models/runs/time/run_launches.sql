/*
description: What a run's logs tell of its clock, its resumes and its end. One row per run with any.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  started_at: When its first launch began (UTC); NULL without dates, or if that one is not logged.
  last_logged_at: When its last entry during training was logged (UTC); NULL without dates.
  last_written_at: That or, for a log without dates, when its file was last written (UTC).
  last_step: The step that its last launch reached.
  resumes: >-
    How many times it was resumed, by the kind of log that saw the most; NULL if its only log was
    written afterwards, and saw no launch.
  wall_hours: >-
    The time of all its launches; NULL unless they time nearly all its steps, or one launch ran from
    its start to its end.
  has_doubtful_pauses: >-
    Silences of over a hundredth of that time were counted, or left out, by their length alone.
  end_reason: How the last launch died, where a log says, and the state does not go on.
  reached_the_end: A log shows that its last launch came to its end, with or without a summary.
  tracker: The tracker that knows the run, which is wandb, mlflow or trackio.
  tracker_id: The run's id there. If it was resumed under a new id, launches has the earlier ones.
asserts: [wall_hours >= 0]
*/
with timed_steps as (
    select
        run_id,
        min(launch) as first_launch,
        max(step) as last_step,
        count(*) as steps
    from log_times
    group by run_id
),

untimed_steps as (
    select
        run_id,
        count(distinct step) as steps
    from train_logs
    semi join timed_steps using (run_id)
    anti join log_times using (run_id, step)
    group by run_id
),

-- Each kind of log tells the run's story in its own way, and one of them gave the clock.
stories as (
    select
        run_id,
        source,
        bool_or(launches.launch = timed_steps.first_launch) as has_the_clock,
        not arg_min(is_resume, launch) as has_the_start,
        arg_min_null(started_at, launch) as started_at,
        max(started_at + to_microseconds(try_cast(seconds * 1e6 as bigint))) as last_logged_at,
        max(modified_at) as modified_at,
        arg_max_null(first_step, launch) as last_start_step,
        arg_max_null(launches.last_step, launch) as reached_step,
        sum(is_resume::integer)::bigint as resumes,
        sum(seconds - coalesce(paused_seconds, 0) order by launch) as seconds,
        sum(doubtful_seconds order by launch) as doubtful_seconds,
        arg_max_null(end_reason, launch) as end_reason,
        arg_max(reached_the_end, launch) as reached_the_end,
        min(launch) filter (tracker_id is not null) as first_tracked_launch,
        arg_max(tracker_id, launch) as tracker_id
    from launches
    left join timed_steps using (run_id)
    group by run_id, source
),

last_saved_entries as (
    select
        run_id,
        max(step) as step
    from train_logs
    semi join launches using (run_id)
    where source = 'state'
    group by run_id
),

-- A kind of log that missed a resume tells of a launch that is no longer the last.
compared as (
    select
        stories.*,
        -- A job that is killed loses the end of its output, but is the last to write to that file.
        coalesce(saved.step > reached_step, false) and not coalesce(
            end_reason not like 'exception:%' and modified_at > runs.last_modified_at
            and tracker_id is null,
            false
        ) as was_trained_on,
        coalesce(last_start_step >= max(last_start_step) over (partition by run_id), true)
        or resumes = max(resumes) over (partition by run_id) as has_the_last_launch
    from stories
    inner join runs using (run_id)
    left join last_saved_entries as saved using (run_id)
),

united as (
    select
        run_id,
        min(started_at) filter (has_the_start) as started_at,
        max(last_logged_at) as last_logged_at,
        max(coalesce(last_logged_at, modified_at)) as last_written_at,
        max(reached_step) filter (has_the_last_launch) as last_step,
        max(resumes) as resumes,
        max(seconds) filter (has_the_clock and has_the_start) as seconds,
        max(doubtful_seconds) filter (has_the_clock) as doubtful_seconds,
        bool_or(
            has_the_clock and resumes = 0 and reached_the_end and has_the_last_launch
            and not was_trained_on
        ) as is_timed_in_one_piece,
        max(end_reason) filter (has_the_last_launch and not was_trained_on) as end_reason,
        bool_or(reached_the_end and has_the_last_launch and not was_trained_on) as reached_the_end,
        arg_min(source, first_tracked_launch) as tracker,
        arg_min(tracker_id, first_tracked_launch) as tracker_id
    from compared
    group by run_id
)

select
    run_id,
    united.started_at,
    united.last_logged_at,
    united.last_written_at,
    united.last_step,
    united.resumes,
    -- A damaged record or two costs a step its time, but a missing launch costs many.
    case
        when 20 * coalesce(untimed_steps.steps, 0) < timed_steps.steps or is_timed_in_one_piece
            then united.seconds / 3600
    end as wall_hours,
    coalesce(100 * united.doubtful_seconds > united.seconds, false) as has_doubtful_pauses,
    united.end_reason,
    united.reached_the_end,
    united.tracker,
    united.tracker_id
from united
left join timed_steps using (run_id)
left join untimed_steps using (run_id)
