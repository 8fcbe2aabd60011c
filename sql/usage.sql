/*
description: >-
  Runs, hours, GPU-hours and cost by month, project or label, and the share that failed or was
  wasted; the total first.
if_empty: No run is chosen.
params:
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
  by:
    type: text
    many: true
    default: month
    help: Add up by month, project, folder, or any label or setting.
    one_of: >-
      select distinct name from staging.run_traits union select 'month'
  price:
    type: number
    default: null
    help: The price of one GPU-hour, in any currency.
*/
-- An excluded run is in no ranking, but its hours were spent. So only copies are left out.
with spent as (
    select
        spent_hours.*,
        strftime(spent_hours.last_trained_at, '%Y-%m') as month
    from staging.spent_hours
    inner join staging.run_cohorts as cohorts using (run_id)
    where cohorts.scope = 'all' and cohorts.counted_as = run_id
),

parts as (
    select
        unnest($by::varchar[]) as name,
        generate_subscripts($by::varchar[], 1) as position
),

-- The numbers 8 and 8.0 are one value, and 0.0001 is not to be parted from 1e-4.
traits as (
    select run_id, name, min(value_text) over (partition by name, level) as value
    from staging.run_traits
    where list_contains($by::varchar[], name)
),

named as (
    select
        run_id,
        string_agg(
            case
                when name = 'month' then coalesce(spent.month, '(no date)')
                else coalesce(traits.value, '(unset)')
            end,
            ', ' order by parts.position
        ) as group_name
    from spent
    cross join parts
    left join traits using (run_id, name)
    group by run_id
),

totals as (
    select
        coalesce(named.group_name, '(total)') as group_name,
        grouping(named.group_name) = 1 as is_total,
        count(*) as runs,
        count(*) filter (verdict = 'failed') as failed,
        count(est_hours) as timed_runs,
        count(est_gpu_hours) as runs_with_gpu_hours,
        count(est_wasted_hours) as runs_with_waste,
        count(*) filter (hours_basis = 'checkpoints') as timed_by_checkpoints,
        count(*) filter (hours_basis = 'estimated' and has_doubtful_pauses) as with_doubtful_pauses,
        count(*) filter (date_basis = 'file') as dated_by_a_file,
        count(*) filter (is_excluded) as excluded,
        sum(est_hours order by run_id) as hours,
        sum(est_gpu_hours order by run_id) as gpu_hours,
        coalesce(sum(est_hours order by run_id) filter (verdict = 'failed'), 0) as failed_hours,
        sum(est_wasted_hours order by run_id) as wasted_hours,
        sum(est_hours order by run_id) filter (est_wasted_hours is not null) as judged_hours
    from spent
    inner join named using (run_id)
    left join staging.run_launches using (run_id)
    group by rollup (named.group_name)
    having count(*) > 0
)

select
    group_name,
    runs,
    failed,
    timed_runs,
    hours as est_hours,
    gpu_hours as est_gpu_hours,
    gpu_hours * if($price < 0, error('price must be 0 or more.'), $price::double) as est_cost,
    failed_hours / nullif(hours, 0) as failed_share,
    wasted_hours / nullif(judged_hours, 0) as wasted_share,
    nullif(concat_ws(
        '; ',
        case
            when runs_with_gpu_hours < timed_runs then runs_with_gpu_hours || ' with GPU-hours'
        end,
        case when runs_with_waste < timed_runs then runs_with_waste || ' with known waste' end,
        nullif(timed_by_checkpoints, 0) || ' timed by checkpoints',
        nullif(with_doubtful_pauses, 0) || ' with pauses in doubt',
        case
            when list_contains($by::varchar[], 'month')
                then nullif(dated_by_a_file, 0) || ' dated by a file'
        end,
        nullif(excluded, 0) || ' excluded but counted'
    ), '') as note
from totals
order by
    is_total desc,
    -- Months are in order of time, and other groups by their size.
    case when ($by::varchar[])[1] != 'month' then hours end desc nulls last,
    starts_with(group_name, '(') asc,
    group_name asc
