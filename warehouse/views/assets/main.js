// Keeps the page in step with the address, and starts it.

const findProject = (name) => archive.projects.find(({ project }) => project === name);
const findSweep = (name) => archive.sweeps.find((sweep) => sweep.name === name);

const projectOrAll = (project) => (project ? projectView(project) : projectsView());
const sweepOrAll = (sweep) => (sweep ? sweepView(sweep) : sweepsView());

// The view of runs is in the page from the start, so that it keeps its rows while it is hidden.
const VIEWS = {
  runs: { title: "Runs", rows: archive.runs, make: () => null },
  projects: {
    title: "Projects",
    rows: archive.projects,
    make: () => projectOrAll(findProject(place.project)),
  },
  sweeps: { title: "Sweeps", rows: archive.sweeps, make: () => sweepOrAll(findSweep(place.sweep)) },
  compare: { title: "Compare", make: compareView },
};
const chosenView = () => (Object.hasOwn(VIEWS, place.view) ? place.view : "runs");

function showView() {
  const view = chosenView();
  comparedCharts = null;
  byId("front").hidden = view !== "runs";
  byId("view").hidden = view === "runs";
  fill(byId("view"), VIEWS[view].make());
  Object.keys(VIEWS).forEach((name, index) => {
    byId("tabs").children[index].ariaCurrent = name === view ? "page" : null;
  });
}

/** Says what the address names that the page does not hold. */
function showMissing() {
  const unlisted = selectedIds().length - runsOf(selectedIds()).length;
  const missing = [
    place.run && !findRun(place.run) && `the run “${place.run}”`,
    place.project && !findProject(place.project) && `the project “${place.project}”`,
    place.sweep && !findSweep(place.sweep) && `the sweep “${place.sweep}”`,
    unlisted > 0 && `${whole(unlisted)} of the selected runs`,
  ].filter(Boolean);
  const forget = () => {
    const [project, sweep] = [findProject(place.project)?.project ?? "", findSweep(place.sweep)?.name ?? ""];
    adjust({ run: "", project, sweep, select: selectionOf(runsOf(selectedIds())) });
  };
  const text = `This report does not hold ${missing.join(" or ")}. The link may be for another one.`;
  fill(
    byId("missing"),
    missing.length > 0 && [
      h("span", text),
      h("button.close", { ariaLabel: "Dismiss", onclick: forget }, "✕"),
    ],
  );
}

let shownPlace = {};

/** Only what changed is made anew, so that the rest keeps its zoom, its rows and the focus. */
function showPlace() {
  const changed = (...names) => names.some((name) => place[name] !== shownPlace[name]);
  const hasNewRows = changed("filter", "verdict", "band", "sort");
  const hasNewMembers = place.view === "compare" && (hasNewRows || changed("select"));
  const hasNewView = changed("view", "project", "sweep") || hasNewMembers;
  if (hasNewRows) showRunTable();
  if (hasNewView) showView();
  if (hasNewView || changed("smooth", "log")) comparedCharts?.change({ isLog: Boolean(place.log) });
  if (changed("run")) showRun();
  if (changed("run", "project", "sweep", "select")) showMissing();
  showSelection();
  document.title = dotted(findRun(place.run)?.run_name, "Training runs").join("");
  shownPlace = place;
}

function startAtTop() {
  scrollTo(0, 0);
  byId(chosenView() === "runs" ? "front" : "view").focus({ preventScroll: true });
}

const tabs = Object.entries(VIEWS).map(([name, { title, rows }]) =>
  link(viewOf(name), title, rows && muted(` ${whole(rows.length)}`)),
);
fill(byId("tabs"), tabs);
showHeader();
showHeadline();
showAttention();
showBands();
startRunTable();
startSelection();
startDialog();
showPlace();
// A link with a filter or a sort is about the table, which is far down the page.
if (chosenView() === "runs" && (isFiltered() || place.sort !== START.sort)) byId("runs").scrollIntoView();

addEventListener("popstate", followAddress);
// A canvas keeps the colours that it was drawn in.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const frame of document.querySelectorAll(".frame")) frame.dispatchEvent(new Event("redraw"));
});
