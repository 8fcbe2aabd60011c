-- The keys that a metric's name may mean, the likeliest first: whether each has a direction, and
-- its source in leaderboard.
with logged as (
    select log_key, higher_is_better is not null as is_directed from staging.metric_names
)

select
    log_key,
    bool_or(is_directed) as is_directed,
    (
        select min(source) from leaderboard
        where leaderboard.log_key = logged.log_key
    ) as source
from logged
where log_key in ($metric, 'eval_' || $metric)
group by log_key
order by log_key != $metric
