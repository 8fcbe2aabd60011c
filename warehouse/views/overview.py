"""The report's figures for a whole archive. Every one is counted in SQL."""

from duckdb import DuckDBPyConnection

from warehouse.query.reader import rows_as_dicts
from warehouse.views.story import Row

_CHOSEN = """
    with chosen as (
        select
            run_summary.*,
            gaps.gap_pct,
            gaps.is_censored,
            waste.wasted_share,
            run_health.evidence,
            run_summary.duplicate_of is not null as is_duplicate,
            case
                when gaps.log_key is null then null
                when gaps.gap is null then 'not finite'
                when gaps.gap = 0 then 'none'
                when gaps.gap_pct is null then 'best is 0'
                when gaps.gap_pct < 1 then 'under 1%'
                when gaps.gap_pct < 5 then '1 to 5%'
                when gaps.gap_pct < 20 then '5 to 20%'
                else '20% or more'
            end as gap_band,
            ['first quarter', 'second quarter', 'third quarter', 'last quarter'][
                case when run_summary.converged_step is not null and run_summary.global_step > 0
                then least(4, greatest(1,
                    ceil(4.0 * run_summary.converged_step / run_summary.global_step)
                ))::int end
            ] as converged_band,
            case
                when run_summary.verdict = 'failed' then 1
                when run_summary.verdict = 'warning' then 2
                when run_summary.convergence_state = 'regressed' then 3
            end as attention
        from run_summary
        left join (from best_vs_final_gap where is_primary) as gaps using (run_id)
        left join waste using (run_id)
        left join run_health using (run_id)
        where run_summary.run_name glob $pattern
    ),

    -- A copy counts where the pattern leaves its original out.
    counted as (
        select *, not is_duplicate or duplicate_of not in (select run_id from chosen) as is_counted
        from chosen
    )
"""
_HEADLINE = """
    select
        (select count(*) from chosen) as runs,
        (select count(*) from runs) as stored_runs,
        count(*) as distinct_runs,
        count(*) filter (status = 'completed') as completed,
        count(*) filter (verdict = 'failed') as failed,
        count(*) filter (verdict = 'warning') as warned,
        count(attention) as need_attention,
        count(*) filter (convergence_state = 'regressed') as regressed,
        count(*) filter (convergence_state = 'improving') as improving,
        median(wasted_share) as median_wasted_share,
        (
            select sum(bytes) from checkpoints semi join chosen using (run_id)
            where advice = 'reclaimable'
        )::double as reclaimable_bytes
    from counted
    where is_counted
"""
_RUNS = """
    select
        run_id, run_name, status, verdict, main_finding, evidence, global_step, base_model,
        primary_metric, best_value, best_step, final_value, final_step, gap_pct, is_censored,
        convergence_state, converged_step, gap_band, converged_band, attention, is_counted
    from counted
    order by
        not is_counted, attention nulls last, if(attention is null, null, gap_pct) desc nulls last,
        last_modified_at desc nulls last, run_name
    limit $most
"""
_BANDS = {
    "gap_band": ["none", "under 1%", "1 to 5%", "5 to 20%", "20% or more"],
    "convergence_state": ["improving", "plateaued", "flat", "regressed", "too_short", "failed"],
    "converged_band": ["first quarter", "second quarter", "third quarter", "last quarter"],
}


def headline(engine: DuckDBPyConnection, pattern: str) -> Row:
    return rows_as_dicts(engine, _CHOSEN + _HEADLINE, pattern=pattern)[0]


def bands(engine: DuckDBPyConnection, pattern: str) -> dict[str, dict[str, int]]:
    """How many runs fall in each band of gap and of convergence."""
    counts = ", ".join(f"histogram({column}) as {column}" for column in _BANDS)
    sql = f"{_CHOSEN} select {counts} from counted where is_counted"
    (found,) = rows_as_dicts(engine, sql, pattern=pattern)
    return {name: dict.fromkeys(usual, 0) | (found[name] or {}) for name, usual in _BANDS.items()}


def listed_runs(engine: DuckDBPyConnection, pattern: str, most: int) -> list[Row]:
    """Runs that need attention come first, then the newest."""
    return rows_as_dicts(engine, _CHOSEN + _RUNS, pattern=pattern, most=most)
