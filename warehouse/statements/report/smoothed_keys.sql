-- The train series of the chosen runs, which the models judge by their smoothed values.
select distinct log_key from leaderboard
semi join staging.chosen_runs using (run_id)
where source = 'train'
order by log_key
