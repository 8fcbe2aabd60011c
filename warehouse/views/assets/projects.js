// The list of projects, and the page of one: what to ship, its ranking and its groups of seeds.

const countOf = (count, tone) => (count ? h(`b.${tone}`, whole(count)) : muted("0"));

const PROJECT_COLUMNS = [
  {
    title: "Project",
    style: ".text",
    cell: (row) => [projectLink(row.project), row.note && h("small.muted", row.note)],
  },
  { title: "Runs", style: ".number", cell: (row) => whole(row.runs) },
  { title: "Failed", style: ".number", cell: (row) => countOf(row.failed, "failed") },
  { title: "Warnings", style: ".number.medium", cell: (row) => countOf(row.warned, "warning") },
  { title: "Metric", style: ".metric.medium", cell: (row) => row.metric ?? UNKNOWN },
  {
    title: "Best",
    style: ".number",
    cell: (row) => [brief(row.best_value), h("small.narrow.muted", row.metric)],
  },
  { title: "Checkpoint to ship", style: ".wide", cell: (row) => row.ship?.name ?? muted("none") },
  { title: "Time", style: ".number.medium", cell: (row) => duration(row.est_hours) },
  { title: "Reclaimable", style: ".number.wide", cell: (row) => bytes(row.reclaimable_bytes) },
];

const countHeading = (title, listed, total) =>
  h("h2", `${title} `, muted(listed < total ? `${whole(listed)} of ${whole(total)}` : whole(total)));

function projectsView() {
  const { projects, total_projects: total } = archive;
  return h(
    "section.card",
    countHeading("Projects", projects.length, total),
    table(PROJECT_COLUMNS, projects, { first: 250 }),
  );
}

function shipCard({ ship, metric, reclaimable_bytes: reclaimable }) {
  const heading = h("h2", "Checkpoint to ship");
  if (!ship) {
    const why =
      reclaimable == null
        ? "No checkpoint folder was found."
        : `No sound checkpoint on disk has ${metric ?? "a metric"}.`;
    return h("section.card.ship", heading, h("p.muted", `None. ${why}`));
  }
  const checkpoint = (label, name, value, runId, runName) => {
    const run = runsById.get(runId);
    return fact(label, name, [
      dotted(`${ship.metric} ${brief(value)}`, run ? runLink(run) : runName),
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
  const interval = (row) => (row.ci_low == null ? UNKNOWN : `${brief(row.ci_low)} to ${brief(row.ci_high)}`);
  const columns = [
    {
      title: "Group",
      style: ".text",
      cell: (row) => [compareLink(runsOf(row.run_ids), row.name), row.note && h("small.muted", row.note)],
    },
    { title: "Runs", style: ".number", cell: (row) => whole(row.runs) },
    { title: "Mean", style: ".number", cell: (row) => brief(row.mean) },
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
      muted(groups[0].log_key),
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
      tile("Best", brief(project.best_value), project.metric),
      tile("Time", duration(project.est_hours), project.est_hours == null ? "not recorded" : "measured or estimated"),
      tile("Reclaimable", bytes(project.reclaimable_bytes), "in spare checkpoints"),
    ),
    shipCard(project),
    sweeps.length > 0 && sweepsCard(sweeps, sweeps.length),
    groups.length > 0 && seedGroupsCard(groups),
    rankingTable(entries, project.metric),
  ];
}
