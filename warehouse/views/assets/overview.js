// The top of the front page: headline figures, runs that need attention, and the bars.

const { headline } = archive;

function showHeader() {
  const copies = headline.runs - headline.distinct_runs - headline.excluded_runs;
  const uncounted = [
    copies > 0 && counted(copies, "duplicate"),
    headline.excluded_runs > 0 && counted(headline.excluded_runs, "excluded run"),
  ].filter(Boolean);
  const chosen =
    archive.pattern === "*"
      ? counted(headline.runs, "run")
      : `${whole(headline.runs)} of ${counted(headline.stored_runs, "run")} match ${archive.pattern}`;
  const leftOut = uncounted.length > 0 && `the figures leave out ${uncounted.join(" and ")}`;
  fill(byId("about"), dotted(chosen, leftOut, h("time", archive.made)));
  fill(
    byId("footer"),
    archive.smoothed_keys.length > 0 && `${SMOOTHED_NOTE} `,
    `Made with trainer-warehouse ${archive.version}.`,
  );
  byId("left-out").hidden = archive.detailed_runs === headline.runs;
  byId("left-out").append(
    `To stay small, this page lists ${whole(archive.runs.length)} of ${whole(headline.runs)} runs, ` +
      `with curves for ${whole(archive.detailed_runs)}: those that need attention, then the newest. ` +
      "The figures cover them all. For the others, narrow it with warehouse report --pattern.",
  );
}

function showHeadline() {
  const { distinct_runs, failed, warned, median_wasted_share: share } = headline;
  byId("headline").append(
    tile(
      headline.runs > distinct_runs ? "Runs counted" : "Runs",
      whole(distinct_runs),
      `${whole(headline.completed)} completed`,
    ),
    tile("Failed", whole(failed), "diverged or never learned", failed ? "failed" : "plain"),
    tile("Warnings", whole(warned), "worth a look", warned ? "warning" : "plain"),
    tile("Still improving", whole(headline.improving), "could train longer"),
    tile("Steps to spare", percent(share && share * 100), "in the median run"),
    headline.reclaimable_bytes == null
      ? tile("Regressed", whole(headline.regressed), "ended well past their best")
      : tile("Reclaimable", bytes(headline.reclaimable_bytes), "in spare checkpoints"),
  );
}

// The curve in which a finding shows, where that is not the primary metric.
const SHOWN_BY = { loss_spike: "loss", diverged: "loss", overfit: "eval_loss" };

/** The small curve that shows why a run needs attention, with its name. */
function tellingCurve(run) {
  const key = [SHOWN_BY[run.main_finding], run.primary_metric].find((key) => curveOf(run, key));
  const spark = sparkline(run, key);
  return spark && h("div.telling", spark, h("small.muted", key));
}

function attentionItem(run) {
  const tone = run.main_finding ? run.verdict : "unknown";
  const when = run.main_finding ? run.when : `after step ${whole(run.best_step)}`;
  return h(
    "li",
    h("div.what", h(`span.badge.${tone}`, words(run.main_finding ?? "regressed")), h("small.muted", when)),
    h("div", runLink(run), h("p.muted", run.evidence ?? shortfall(run))),
    tellingCurve(run),
  );
}

function showAttention() {
  const runs = archive.runs.filter((run) => run.attention && run.is_counted);
  const list = h("ul");
  fill(
    byId("attention"),
    h("h2", "Need attention ", muted(whole(headline.need_attention))),
    runs.length ? h("p.muted", "Runs that failed, got a warning, or ended well short of their best.") : null,
    runs.length ? list : h("p.muted", "No run failed, got a warning or regressed."),
    paged(list, runs, attentionItem, 5, 50),
  );
}

const BANDS = {
  gap_band: { title: "Gap", note: "How much worse the last eval is than the best" },
  convergence_state: { title: "Convergence", note: "How the primary metric ended" },
  converged_band: { title: "Converged in", note: "The part of the run that first came near its best" },
};
const TONES = {
  "5 to 20%": "warning",
  "20% or more": "warning",
  "not finite": "failed",
  regressed: "warning",
  failed: "failed",
  flat: "unknown",
  too_short: "unknown",
};

function showBands() {
  for (const [column, { title, note }] of Object.entries(BANDS)) {
    const counts = Object.entries(archive.bands[column]);
    const most = Math.max(1, ...counts.map(([, count]) => count));
    const total = counts.reduce((sum, [, count]) => sum + count, 0);
    const bars = counts.map(([band, count]) => {
      const onclick = () => {
        adjust({ ...NO_FILTER, band: `${column}:${band}` });
        byId("runs").scrollIntoView();
        byId("band").focus();
      };
      const bar = h(`i.${TONES[band] ?? "accent"}`);
      bar.style.width = count ? `max(2px, ${(100 * count) / most}%)` : 0;
      return h(
        "button.bar",
        { onclick, disabled: !count },
        h("span", words(band)),
        h("span", bar),
        h("b", whole(count)),
      );
    });
    byId("bands").append(
      h("div.card", h("h2", `${title} `, muted(counted(total, "run"))), h("p.muted", note), bars),
    );
  }
}
