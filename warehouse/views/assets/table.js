// The table of all runs, with its filter, and the columns that other tables of runs share.

const labelChips = (run) => (run.labels ?? []).map((label) => h("span.tag", label.join("=")));
const findingLine = (run) => run.main_finding && h(`small.${run.verdict}`, mainFinding(run));

const standingLine = (run) =>
  (run.original_name || run.is_excluded) &&
  h("small.muted", dotted(run.is_excluded && "excluded", run.original_name && copyLine(run)));

function nameCell(run, prefix = "", spansProjects = archive.total_projects > 1) {
  const isNamedForProject = `${run.run_name}/`.startsWith(`${run.project}/`);
  const showsProject = spansProjects && !isNamedForProject;
  const tags = [showsProject && h("span.tag", `project=${run.project}`), labelChips(run)];
  return [
    runLink(run, prefix),
    standingLine(run),
    findingLine(run),
    (showsProject || run.labels || run.note) && h("small.muted.remark", tags, run.note),
  ];
}

const VERDICT_COLUMN = {
  title: "Verdict",
  sort: "verdict",
  style: ".medium",
  cell: (run) => badge(run.verdict),
};
const metricOf = (run) => directed(run.primary_metric, run.higher_is_better);

// The table shows the scores of a metric with the digits that it takes to tell them apart.
const SCORE_WRITERS = new Map(
  [...groupedBy(archive.runs, (run) => run.primary_metric)].map(([metric, runs]) => [
    metric,
    scoreWriter(
      runs.flatMap((run) => [run.best_value, run.final_value]),
      metric,
    ),
  ]),
);
const writeScore = (run, value) => SCORE_WRITERS.get(run.primary_metric)(value);

function gapOf(run) {
  if (isNotFinite(run.final_value)) return h("span.failed", String(run.final_value));
  return hasEndlessGap(run) ? "∞" : percent(run.gap_pct);
}

const RUN_COLUMNS = [
  SELECT_COLUMN,
  { title: "Run", sort: "name", style: ".text", cell: (run) => nameCell(run) },
  VERDICT_COLUMN,
  { title: "Status", sort: "status", style: ".wide", cell: (run) => words(run.status) },
  { title: "Steps", sort: "steps", style: ".number.wide", cell: (run) => whole(run.global_step) },
  {
    title: "Metric",
    sort: "metric",
    style: ".metric.medium",
    cell: (run) => [metricOf(run), smoothedTag(run.primary_metric)],
  },
  { title: "Curve", style: ".wide", cell: (run) => sparkline(run, run.primary_metric) },
  {
    title: "Best",
    sort: "best",
    style: ".number",
    cell: (run) => [writeScore(run, run.best_value), h("small.narrow.muted", run.primary_metric)],
  },
  { title: "Final", sort: "final", style: ".number.medium", cell: (run) => writeScore(run, run.final_value) },
  { title: "Gap", sort: "gap", style: ".number", cell: gapOf },
  {
    title: "Convergence",
    sort: "convergence",
    style: ".medium",
    cell: (run) => words(run.convergence_state),
  },
];

function startRunTable() {
  sortControls("sort", chosenSort, RUN_COLUMNS, byId("run-headings"), byId("sort"));
  const projects = archive.projects.map(({ project }) => project).sort(ascending);
  fill(
    byId("of-project"),
    h("option", { value: "" }, "Any project"),
    projects.map((project) => h("option", { value: project }, project)),
  );
  byId("of-project").hidden = projects.length < 2;
  byId("of-project").onchange = ({ target }) => adjust({ of_project: target.value });
  byId("search").oninput = ({ target }) => adjust({ filter: target.value });
  byId("verdict").onchange = ({ target }) => adjust({ verdict: target.value });
  const clear = (change) => () => {
    adjust(change);
    byId("search").focus();
  };
  byId("band").onclick = clear({ band: "" });
  byId("clear-filter").onclick = clear(NO_FILTER);
}

function runRow(run) {
  const row = tableRow(RUN_COLUMNS, run);
  row.onclick = ({ target }) => {
    if (!target.closest("a, .select")) row.querySelector("a").click();
  };
  return row;
}

function showRunTable() {
  const runs = filteredRuns();
  const [column, band] = chosenBand();
  const all = archive.runs.length;
  showSearch(byId("search"), place.filter);
  byId("verdict").value = place.verdict;
  byId("of-project").value = place.of_project;
  byId("band").hidden = !place.band;
  byId("band").textContent = `${BANDS[column]?.title ?? column}: ${words(band)} ✕`;
  byId("count").textContent = runs.length < all ? `${whole(runs.length)} of ${whole(all)}` : whole(all);
  showSortNote(byId("sort-note"), chosenSort(), runs);
  byId("no-runs").hidden = runs.length > 0;
  fill(byId("more-runs"), paged(byId("run-rows"), runs, runRow, 50));
  const offer =
    runs.length > MAX_COMPARED ? `Compare the first ${MAX_COMPARED}` : `Compare these ${runs.length}`;
  fill(byId("compare-filtered"), runs.length > 1 && compareLink(runs.slice(0, MAX_COMPARED), offer));
}

/** Runs in the order of their places, each with its value of one metric. */
function rankingTable(entries, metric) {
  const prefix = sharedPrefix(entries.map(({ run }) => run.run_name)).replace(/[^/]*$/, "");
  const spansProjects = new Set(entries.map(({ run }) => run.project)).size > 1;
  const write = scoreWriter(
    entries.map(({ value }) => value),
    metric,
  );
  const ofRun = (column) => ({ ...column, cell: ({ run }) => column.cell(run) });
  const columns = [
    ofRun(SELECT_COLUMN),
    entries.some(({ rank }) => rank) && { title: "Rank", style: ".rank", cell: ({ rank }) => whole(rank) },
    { title: "Run", style: ".text", cell: ({ run }) => nameCell(run, prefix, spansProjects) },
    ofRun(VERDICT_COLUMN),
    { title: "Steps", style: ".number.medium", cell: ({ run }) => whole(run.global_step) },
    { title: "Curve", style: ".medium.curve", cell: ({ run }) => sparkline(run, metric) },
    {
      title: [metric ?? "Best", smoothedTag(metric)],
      style: ".number.metric",
      cell: ({ value }) => write(value),
    },
  ];
  const leaders = entries.slice(0, HUES).map(({ run }) => run);
  const offer = entries.length > HUES ? `Compare the first ${HUES}` : `Compare these ${entries.length}`;
  const heading = h("h2", "Runs ", muted(whole(entries.length)));
  return h(
    "section.card",
    h("div.toolbar", heading, entries.length > 1 && compareLink(leaders, offer, metric)),
    table(columns.filter(Boolean), entries, { first: 25 }),
  );
}
