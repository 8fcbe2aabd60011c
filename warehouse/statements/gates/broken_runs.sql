-- The rows of check. A job that died unsaved and is a checked run itself has a row already, and
-- gets no second one.
with verdicts as (
    select
        run_name,
        if(forgiven_crashes.run_id is null, verdict, 'warning') as verdict,
        main_finding,
        first_step,
        evidence
    from staging.gate_verdicts
    inner join checked_runs using (run_id)
    left join forgiven_crashes using (run_id)

    union all

    select job_name, 'failed', main_finding, first_step, evidence
    from checked_jobs
    anti join checked_runs using (run_id)
)

select * from verdicts
where verdict in $verdicts
order by verdict != 'failed', run_name, evidence
