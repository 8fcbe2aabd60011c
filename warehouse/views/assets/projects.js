// The list of projects, and the page of one: what to ship, its ranking and its groups of seeds.

const countOf = (count, tone) => (count ? h(`b.${tone}`, whole(count)) : muted("0"));

const PROJECT_COLUMNS = [
  {
    title: "Project",
    sort: "name",
    style: ".text",
    cell: (row) => [projectLink(row.project), row.note && h("small.muted", row.note)],
  },
  { title: "Runs", sort: "runs", style: ".number", cell: (row) => whole(row.runs) },
  { title: "Failed", sort: "failed", style: ".number", cell: (row) => countOf(row.failed, "failed") },
  {
    title: "Warnings",
    sort: "warned",
    style: ".number.medium",
    cell: (row) => countOf(row.warned, "warning"),
  },
  {
    title: "Metric",
    sort: "metric",
    style: ".metric.medium",
    cell: (row) => [row.metric ?? UNKNOWN, smoothedTag(row.metric)],
  },
  {
    title: "Best",
    sort: "best",
    style: ".number",
    cell: (row) => [score(row.best_value, row.metric), h("small.narrow.muted", row.metric)],
  },
  { title: "Checkpoint to ship", style: ".wide", cell: (row) => row.ship?.name ?? muted("none") },
  { title: "Time", sort: "time", style: ".number.medium", cell: (row) => duration(row.est_hours) },
  { title: "Reclaimable", sort: "bytes", style: ".number.wide", cell: (row) => bytes(row.reclaimable_bytes) },
];
const PROJECT_SORTS = {
  name: { key: (row) => row.project },
  runs: largestFirst((row) => row.runs),
  failed: largestFirst((row) => row.failed),
  warned: largestFirst((row) => row.warned),
  metric: { key: (row) => row.metric },
  best: { key: (row) => costOf(row, row.best_value), within: (row) => row.metric },
  time: largestFirst((row) => row.est_hours),
  bytes: largestFirst((row) => row.reclaimable_bytes),
};

const projectsView = () =>
  listCard({
    noun: "project",
    title: "Projects",
    rows: archive.projects,
    total: archive.total_projects,
    columns: PROJECT_COLUMNS,
    sorts: PROJECT_SORTS,
    textsOf: (row) => [row.project, row.metric, row.note],
  });

function shipCard({ ship, metric, reclaimable_bytes: reclaimable }) {
  const heading = h("h2", "Checkpoint to ship");
  if (!ship) {
    const why =
      reclaimable == null
        ? "No checkpoint folder was found."
        : `No sound checkpoint on disk has ${metric ?? "a metric"}.`;
    return h("section.card.ship", heading, h("p.muted", `None. ${why}`));
  }
  const write = scoreWriter([ship.value, ship.runner_up_value], ship.metric);
  const checkpoint = (label, name, value, runId, runName) => {
    const run = runsById.get(runId);
    return fact(label, name, [
      dotted(`${ship.metric} ${write(value)}`, run ? runLink(run) : runName),
      run && findingLine(run),
    ]);
  };
  return h(
    "section.card.ship",
    heading,
    h(
      "div.facts",
      checkpoint("Best on disk", ship.name, ship.value, ship.run_id, ship.run_name),
      ship.runner_up && checkpoint("Runner-up", ship.runner_up, ship.runner_up_value, ship.runner_up_run_id),
    ),
    ship.cautions && h("p.finding.warning", h("b", "look twice"), " ", h("span", `${ship.cautions}.`)),
  );
}

function seedGroupsCard(groups) {
  const [{ log_key: metric }] = groups;
  const names = numberedIfAlike(groups.map((row) => row.name));
  const write = scoreWriter(
    groups.map((row) => row.mean),
    metric,
  );
  const groupLink = (row) => compareLink(runsOf(row.run_ids), names[groups.indexOf(row)], metric);
  const interval = (row) => (row.ci_low == null ? UNKNOWN : `${brief(row.ci_low)} to ${brief(row.ci_high)}`);
  const columns = [
    {
      title: "Group",
      style: ".text",
      cell: (row) => [groupLink(row), row.note && h("small.muted", row.note)],
    },
    { title: "Runs", style: ".number", cell: (row) => whole(row.runs) },
    { title: "Mean", style: ".number", cell: (row) => write(row.mean) },
    { title: "95% interval", style: ".number", cell: interval },
    {
      title: "Against the best",
      cell: (row) => h(row.against_best === "best" ? "b.ok" : "span", row.against_best ?? UNKNOWN),
    },
  ];
  return h(
    "section.card",
    h(
      "div.toolbar",
      countHeading("Groups of seeds or folds", groups.length, groups[0].total_groups),
      muted(metric),
    ),
    table(columns, groups, { style: ".stacked", first: 10 }),
  );
}

function projectView(project) {
  const { runs: total, failed, warned, seed_groups: groups } = project;
  const runs = archive.runs.filter((run) => run.project === project.project);
  const entries = runs.map((run) => ({ run, rank: run.project_rank, value: run.project_value }));
  entries.sort(
    (a, b) => ascending(a.rank ?? Infinity, b.rank ?? Infinity) || ascending(a.run.run_name, b.run.run_name),
  );
  const isOwn = ([id]) => runsById.get(id).project === project.project;
  const sweeps = archive.sweeps.filter((sweep) => sweep.outcomes.filter(isOwn).length > 1);
  return [
    h("header", h("h2.title.name", project.project), project.note && h("p.muted", project.note)),
    h(
      "section.tiles",
      tile("Runs", whole(total), runs.length < total ? `${whole(runs.length)} listed here` : ""),
      tile("Failed", whole(failed), "", failed ? "failed" : "plain"),
      tile("Warnings", whole(warned), "", warned ? "warning" : "plain"),
      tile("Best", score(project.best_value, project.metric), [project.metric, smoothedTag(project.metric)]),
      tile(
        "Time",
        duration(project.est_hours),
        project.est_hours == null ? "not recorded" : "measured or estimated",
      ),
      tile("Reclaimable", bytes(project.reclaimable_bytes), "in spare checkpoints"),
    ),
    shipCard(project),
    sweeps.length > 0 && sweepsCard(sweeps),
    groups.length > 0 && seedGroupsCard(groups),
    rankingTable(entries, project.metric),
  ];
}
