// The table of all runs, with its filter, and the columns that other tables of runs share.

const NO_FILTER = { filter: "", verdict: "", band: "" };

const labelChips = (run) => (run.labels ?? []).map((label) => h("span.tag", label.join("=")));
const findingLine = (run) => run.main_finding && h(`small.${run.verdict}`, mainFinding(run));

function nameCell(run, prefix = "") {
  const isNamedForProject = `${run.run_name}/`.startsWith(`${run.project}/`);
  const showsProject = archive.total_projects > 1 && !isNamedForProject;
  const tags = [showsProject && h("span.tag", `project=${run.project}`), labelChips(run)];
  return [
    runLink(run, prefix),
    standing(run) && muted(` ${standing(run)}`),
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
  { title: "Metric", sort: "metric", style: ".metric.medium", cell: metricOf },
  { title: "Curve", style: ".wide", cell: (run) => sparkline(run) },
  {
    title: "Best",
    sort: "best",
    style: ".number",
    cell: (run) => [brief(run.best_value), h("small.narrow.muted", run.primary_metric)],
  },
  { title: "Final", sort: "final", style: ".number.medium", cell: (run) => brief(run.final_value) },
  { title: "Gap", sort: "gap", style: ".number", cell: gapOf },
  {
    title: "Convergence",
    sort: "convergence",
    style: ".medium",
    cell: (run) => words(run.convergence_state),
  },
];

function startRunTable() {
  const heading = (column) => {
    const onclick = () => adjust({ sort: place.sort === column.sort ? `-${column.sort}` : column.sort });
    const label = column.sort ? h("button", { onclick }, column.title) : column.title;
    return h(`th${column.style}`, label);
  };
  fill(byId("run-headings"), RUN_COLUMNS.map(heading));
  // A phone hides most columns, so it sorts by a menu.
  const options = RUN_COLUMNS.filter((column) => column.sort).map(({ title, sort }) => [
    h("option", { value: sort }, `By ${title.toLowerCase()} ▴`),
    h("option", { value: `-${sort}` }, `By ${title.toLowerCase()} ▾`),
  ]);
  fill(byId("sort"), options).onchange = ({ target }) => adjust({ sort: target.value });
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
  const { name, isReversed } = chosenSort();
  const [column, band] = chosenBand();
  const all = archive.runs.length;
  // Setting the same text again would move the caret.
  if (byId("search").value !== place.filter) byId("search").value = place.filter;
  byId("verdict").value = place.verdict;
  byId("sort").value = (isReversed ? "-" : "") + name;
  byId("band").hidden = !place.band;
  byId("band").textContent = `${BANDS[column]?.title ?? column}: ${words(band)} ✕`;
  byId("count").textContent = runs.length < all ? `${whole(runs.length)} of ${whole(all)}` : whole(all);
  RUN_COLUMNS.forEach(({ sort }, index) => {
    const order = isReversed ? "descending" : "ascending";
    byId("run-headings").children[index].ariaSort = sort === name ? order : null;
  });
  byId("sort-note").hidden = !SORTS[name].within || !runs.length;
  byId("sort-note").textContent = `${isReversed ? "Worst" : "Best"} first, within each metric.`;
  byId("no-runs").hidden = runs.length > 0;
  fill(byId("more-runs"), paged(byId("run-rows"), runs, runRow, 50));
  const offer =
    runs.length > MAX_COMPARED ? `Compare the first ${MAX_COMPARED}` : `Compare these ${runs.length}`;
  fill(byId("compare-filtered"), runs.length > 1 && link(viewOf("compare", { select: "" }), offer));
}

/** Runs in the order of their places, each with its value of one metric. */
function rankingTable(entries, metric) {
  const prefix = sharedPrefix(entries.map(({ run }) => run.run_name)).replace(/[^/]*$/, "");
  const ofRun = (column) => ({ ...column, cell: ({ run }) => column.cell(run) });
  const columns = [
    ofRun(SELECT_COLUMN),
    entries.some(({ rank }) => rank) && { title: "Rank", style: ".rank", cell: ({ rank }) => whole(rank) },
    { title: "Run", style: ".text", cell: ({ run }) => nameCell(run, prefix) },
    ofRun(VERDICT_COLUMN),
    { title: "Steps", style: ".number.medium", cell: ({ run }) => whole(run.global_step) },
    { title: "Curve", style: ".medium.curve", cell: ({ run }) => sparkline(run, [metric]) },
    { title: metric ?? "Best", style: ".number.metric", cell: ({ value }) => brief(value) },
  ];
  const leaders = entries.slice(0, HUES).map(({ run }) => run);
  const offer = entries.length > HUES ? `Compare the first ${HUES}` : `Compare these ${entries.length}`;
  const heading = h("h2", "Runs ", muted(whole(entries.length)));
  return h(
    "section.card",
    h("div.toolbar", heading, entries.length > 1 && compareLink(leaders, offer)),
    table(columns.filter(Boolean), entries, { first: 25 }),
  );
}
