// The front page: headline figures, runs that need attention, the bands and the run table.

const { headline } = archive;
const PAGE = 50;
const FIRST_ATTENTION = 5;
const view = { band: null, column: null, descending: false, shown: PAGE };

function showHeader() {
  const copies = headline.runs - headline.distinct_runs;
  const about = [
    archive.pattern === "*"
      ? counted(headline.runs, "run")
      : `${whole(headline.runs)} of ${counted(headline.stored_runs, "run")} match ${archive.pattern}`,
    copies > 0 && `the figures leave out ${counted(copies, "duplicate")}`,
  ];
  byId("about").append(about.filter(Boolean).join(" · "), " · ", h("time", archive.made));
  byId("footer").append(`Made with trainer-warehouse ${archive.version}.`);
  if (archive.detailed_runs < headline.runs) {
    byId("left-out").hidden = false;
    byId("left-out").append(
      `To stay small, this page lists ${whole(archive.runs.length)} of ${whole(headline.runs)} runs, ` +
        `with curves for ${whole(archive.detailed_runs)}: those that need attention, then the newest. ` +
        "The figures cover them all. For the others, narrow it with warehouse report --pattern.",
    );
  }
}

function showHeadline() {
  const tile = (figure, label, note, tone = "plain") =>
    h("div.card.tile", h("span", label), h(`b.${tone}`, figure), h("span.muted", note));
  const share = headline.median_wasted_share;
  const tiles = [
    tile(whole(headline.distinct_runs), headline.runs > headline.distinct_runs ? "Distinct runs" : "Runs", `${whole(headline.completed)} completed`),
    tile(whole(headline.failed), "Failed", "diverged or never learned", headline.failed ? "failed" : "plain"),
    tile(whole(headline.warned), "Warnings", "worth a look", headline.warned ? "warning" : "plain"),
    tile(whole(headline.improving), "Still improving", "could train longer"),
    tile(percent(share && share * 100), "Steps to spare", "in the median run"),
    headline.reclaimable_bytes == null
      ? tile(whole(headline.regressed), "Regressed", "ended well past their best")
      : tile(bytes(headline.reclaimable_bytes), "Reclaimable", "in spare checkpoints"),
  ];
  byId("headline").append(...tiles);
}

const SHOWN_BY = { loss_spike: ["loss"], diverged: ["loss"], overfit: ["eval_loss"] };

function showAttention(most) {
  const runs = archive.runs.filter((run) => run.attention && run.is_counted);
  const regression = (run) =>
    `${run.primary_metric} ended at ${brief(run.final_value)}; ` +
    `its best was ${brief(run.best_value)} at step ${whole(run.best_step)}.`;
  const item = (run) =>
    h(
      "li",
      h(`span.badge.${run.main_finding ? run.verdict : "unknown"}`, words(run.main_finding ?? "regressed")),
      h("div", runLink(run), h("p.muted", run.main_finding ? run.evidence : regression(run))),
      sparkline(run, SHOWN_BY[run.main_finding]),
    );
  const next = Math.min(runs.length - most, PAGE);
  byId("attention").replaceChildren(
    h("h2", "Need attention ", h("span.muted", whole(headline.need_attention))),
    runs.length ? h("ul", runs.slice(0, most).map(item)) : h("p.muted", "No run failed, got a warning or regressed."),
    h("button.more", { hidden: next <= 0, onclick: () => showAttention(most + PAGE) }, `Show ${next} more`),
  );
}

const BANDS = {
  gap_band: ["Gap", "How much worse the last eval is than the best"],
  convergence_state: ["Convergence", "How the primary metric ended"],
  converged_band: ["Converged in", "The part of the run that first came near its best"],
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
  for (const [column, [title, note]] of Object.entries(BANDS)) {
    const counts = Object.entries(archive.bands[column]);
    const most = Math.max(1, ...counts.map(([, count]) => count));
    const total = counts.reduce((sum, [, count]) => sum + count, 0);
    const bars = counts.map(([band, count]) => {
      const choose = () => {
        byId("search").value = byId("verdict").value = "";
        changeView({ band: { column, band, title } });
        byId("runs").scrollIntoView();
      };
      const bar = h(`i.${TONES[band] ?? "accent"}`);
      bar.style.width = count ? `max(2px, ${(100 * count) / most}%)` : 0;
      return h("button.bar", { onclick: choose, disabled: !count }, h("span", words(band)), h("span", bar), h("b", whole(count)));
    });
    byId("bands").append(
      h("div.card", h("h2", `${title} `, h("span.muted", counted(total, "run"))), h("p.muted", note), bars),
    );
  }
}

const VERDICTS = ["failed", "warning", "unknown", "ok"];
const finite = (value) => (typeof value === "number" ? value : null);
const COLUMNS = [
  {
    title: "Run",
    key: (run) => run.run_name,
    cell: (run) => [runLink(run), !run.is_counted && h("span.muted", " copy")],
  },
  { title: "Verdict", key: (run) => VERDICTS.indexOf(run.verdict), cell: (run) => badge(run.verdict) },
  { title: "Status", style: ".wide", key: (run) => run.status, cell: (run) => words(run.status) },
  { title: "Steps", style: ".number.wide", key: (run) => run.global_step, cell: (run) => whole(run.global_step) },
  { title: "Metric", style: ".metric.medium", key: (run) => run.primary_metric, cell: (run) => run.primary_metric ?? UNKNOWN },
  { title: "Curve", style: ".wide", cell: sparkline },
  {
    title: "Best",
    style: ".number",
    key: (run) => finite(run.best_value),
    cell: (run) => [brief(run.best_value), h("small.narrow.muted", run.primary_metric)],
  },
  { title: "Final", style: ".number.medium", key: (run) => finite(run.final_value), cell: (run) => brief(run.final_value) },
  { title: "Gap", style: ".number.medium", key: (run) => finite(run.gap_pct), cell: (run) => percent(run.gap_pct) },
  { title: "Convergence", style: ".medium", key: (run) => run.convergence_state, cell: (run) => words(run.convergence_state) },
];

function matchingRuns() {
  const terms = byId("search").value.toLowerCase().split(/\s+/);
  const verdict = byId("verdict").value;
  const runs = archive.runs.filter((run) => {
    const { run_name, base_model, primary_metric, main_finding, status, convergence_state } = run;
    run.text ??= [run_name, base_model, primary_metric, main_finding, status, convergence_state].join(" ").toLowerCase();
    return (
      terms.every((term) => run.text.includes(term)) &&
      (!verdict || run.verdict === verdict) &&
      (!view.band || (run.is_counted && run[view.band.column] === view.band.band))
    );
  });
  const { compare } = new Intl.Collator("en", { numeric: true });
  const { key } = view.column;
  return runs.sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    // What is unknown goes last, whichever way the column is sorted.
    if (a == null || b == null) return (a == null) - (b == null);
    return (typeof a === "string" ? compare(a, b) : a - b) * (view.descending ? -1 : 1);
  });
}

function showTableHead() {
  const cells = COLUMNS.map((column) => {
    const sort = () => changeView({ column, descending: view.column === column && !view.descending });
    const label = column.key ? h("button", { onclick: sort }, column.title) : column.title;
    return (column.heading = h(`th${column.style ?? ""}`, label));
  });
  document.querySelector("#runs thead").append(h("tr", cells));
}

function changeView(change) {
  Object.assign(view, { shown: PAGE }, change);
  const runs = matchingRuns();
  const row = (run) =>
    h(
      "tr",
      { onclick: (event) => event.target.closest("a") || (location.hash = encodeURIComponent(run.run_id)) },
      COLUMNS.map((column) => h(`td${column.style ?? ""}`, column.cell(run))),
    );
  document.querySelector("#runs tbody").replaceChildren(...runs.slice(0, view.shown).map(row));
  for (const column of COLUMNS) {
    column.heading.ariaSort = column !== view.column ? null : view.descending ? "descending" : "ascending";
  }
  const all = archive.runs.length;
  byId("count").textContent = runs.length < all ? `${whole(runs.length)} of ${whole(all)}` : whole(all);
  byId("band").hidden = !view.band;
  byId("band").textContent = view.band ? `${view.band.title}: ${words(view.band.band)} ✕` : "";
  byId("more").hidden = runs.length <= view.shown;
  byId("more").textContent = `Show ${Math.min(runs.length - view.shown, 5 * PAGE)} more`;
}

byId("search").oninput = byId("verdict").onchange = () => changeView({});
byId("band").onclick = () => changeView({ band: null });
byId("more").onclick = () => changeView({ shown: view.shown + 5 * PAGE });

showHeader();
showHeadline();
showAttention(FIRST_ATTENTION);
showBands();
showTableHead();
changeView({ column: COLUMNS[0] });
followAddress();
