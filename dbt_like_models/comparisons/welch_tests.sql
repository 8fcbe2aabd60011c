/*
description: >-
  Welch's t-test of the difference between two means: of each group and its project's best, and of
  the two sides of compare. A group's own interval is the test of its mean against an exact 0. One
  row per test.
materialized: view
unique_key: [kind, subject, log_key]
columns:
  kind: against best, own mean, or compare.
  subject: The project and the group; for compare, the moment.
  ci_low: Lower end of the 95% interval of the difference; NULL where a side has one run.
  ci_high: Its upper end.
  p_value: The chance of so large a difference, in either direction, from noise alone.
  is_tie: The means are equal, but for rounding.
  beyond_noise: The interval leaves out 0.
*/
with pairs as (
    select
        unnest(['against best', 'own mean']) as kind,
        project || '/' || group_id as subject,
        log_key,
        runs,
        mean,
        std,
        unnest([best_runs, 2]) as other_runs,
        unnest([best_mean, 0]) as other_mean,
        unnest([best_std, 0]) as other_std
    from staging.group_means

    union all

    select 'compare', moment, metric, new_runs, new, new_std, base_runs, base, base_std
    from staging.compared_means
),

measured as (
    select distinct
        kind,
        subject,
        log_key,
        abs(mean - other_mean) <= 1e-12 * abs(mean) as is_tie,
        case when is_tie then 0 else mean - other_mean end as difference,
        std * std / runs as variance,
        other_std * other_std / other_runs as other_variance,
        sqrt(variance + other_variance) as standard_error,
        -- The Welch-Satterthwaite equation, which gives a fraction. Runs with no spread need none.
        coalesce(
            1 / (
                pow(variance / nullif(variance + other_variance, 0), 2) / (runs - 1)
                + pow(other_variance / nullif(variance + other_variance, 0), 2) / (other_runs - 1)
            ),
            1
        ) as degrees
    from pairs
    where isfinite(mean - other_mean)
),

-- This polynomial in 1 / degrees is fitted to the logarithm of the 97.5% point of Student's t.
-- From 1 degree up, it is right to six digits.
quantiles as (
    select
        *,
        exp(
            0.67292626 + 1.2103379 / degrees + 0.70830155 / pow(degrees, 2)
            + 0.14498668 / pow(degrees, 3) - 0.19944481 / pow(degrees, 4)
            - 0.15788968 / pow(degrees, 5) + 0.27686895 / pow(degrees, 6)
            - 0.13917888 / pow(degrees, 7) + 0.02518238 / pow(degrees, 8)
        ) as critical_t,
        atan2(sqrt(degrees) * standard_error, abs(difference)) as angle
    from measured
),

-- With t = sqrt(degrees) / tan(a), the tail of Student's t is an integral of a power of sin(a) from
-- 0 to the angle. It is summed over a thousand strips.
tested as (
    select
        *,
        critical_t * standard_error as margin,
        2 * exp(lgamma((degrees + 1) / 2) - lgamma(degrees / 2)) / sqrt(pi()) * angle * list_avg(
            list_transform(
                range(1000), lambda strip: pow(sin(angle * (strip + 0.5) / 1000), degrees - 1)
            )
        ) as tail
    from quantiles
)

select
    kind,
    subject,
    log_key,
    difference - margin as ci_low,
    difference + margin as ci_high,
    case when margin is null then null when is_tie then 1 else least(tail, 1) end as p_value,
    is_tie,
    abs(difference) > margin as beyond_noise
from tested
