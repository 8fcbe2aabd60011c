-- How many runs fall in each band of gap and of convergence.
select
    histogram(gap_band) as gap_band,
    histogram(convergence_state) as convergence_state,
    histogram(converged_band) as converged_band
from chosen
where is_counted
