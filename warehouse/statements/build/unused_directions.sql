-- The entries of [directions] that match no metric.
with logged as (
    select distinct log_key, metric from staging.metric_names
)

select pattern from staging.direction_settings
anti join logged on log_key glob pattern or metric glob pattern
order by priority
