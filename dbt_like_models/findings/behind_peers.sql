/*
description: >-
  The run's best score is far behind that of another run of its project, on the same data as far as
  the files tell. The label ablation turns this off for a run.
finding:
  name: behind_peers
  severity: warning
  priority: 27
  casts_doubt_on_weights: false
  thresholds: [patience_steps]
vars:
  peer_share:
    default: 0.3
    description: >-
      A run is far behind if it gets under this share of what its best peer gets right, beyond what
      a guess does.
  peer_gap:
    default: 0.2
    description: The share of the score's scale by which a run must also trail its best peer.
*/
select
    run_id,
    0 as first_step,
    scores.last_step,
    format(
        '{} is {:.4g} at best, where {} reached {:.4g}. If that is meant, label it ablation=true.',
        log_key, best_value, peer_name, peer_value
    ) as evidence
from staging.peer_scores as scores
inner join staging.run_progress using (run_id)
where
    share_right - guess_share < $peer_share * (peer_share_right - guess_share)
    and peer_share_right - share_right >= $peer_gap
    and run_progress.has_had_time
    and not is_still_learning
    and not is_ablation
