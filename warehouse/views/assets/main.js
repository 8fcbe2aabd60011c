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
const currentTab = () => byId("tabs").querySelector("[aria-current]");
const chosenView = () => (Object.hasOwn(VIEWS, place.view) ? place.view : "runs");

function showView() {
  const view = chosenView();
  byId("front").hidden = view !== "runs";
  byId("view").hidden = view === "runs";
  fill(byId("view"), VIEWS[view].make());
  Object.keys(VIEWS).forEach((name, index) => {
    byId("tabs").children[index].ariaCurrent = name === view ? "page" : null;
  });
}

/** Says what the address names that the page does not hold. */
function showMissing() {
  const unlisted = (list) => idsIn(list).length - runsOf(idsIn(list)).length;
  const missing = [
    place.run && !findRun(place.run) && `the run “${place.run}”`,
    place.project && !findProject(place.project) && `the project “${place.project}”`,
    place.sweep && !findSweep(place.sweep) && `the sweep “${place.sweep}”`,
    unlisted(place.select) > 0 && `${whole(unlisted(place.select))} of the selected runs`,
    unlisted(place.compare) > 0 && `${whole(unlisted(place.compare))} of the runs to compare`,
  ].filter(Boolean);
  const forget = () => {
    const [project, sweep] = [findProject(place.project)?.project ?? "", findSweep(place.sweep)?.name ?? ""];
    const [select, compare] = [place.select, place.compare].map((list) => idList(runsOf(idsIn(list))));
    adjust({ run: "", project, sweep, select, compare });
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

/** Only what changed is made anew, so that the rest keeps its rows and the focus. */
function showPlace() {
  const changed = (...names) => names.some((name) => place[name] !== shownPlace[name]);
  const hasNewRows = changed(...Object.keys(NO_FILTER), "sort");
  const hasNewComparison = place.view === "compare" && (hasNewRows || changed("compare", "select", "metric"));
  if (hasNewRows) showRunTable();
  if (changed("view", "project", "sweep") || hasNewComparison) showView();
  if (changed("run")) showRun();
  if (changed("run", "project", "sweep", "select", "compare")) showMissing();
  if (changed("select", "view")) showSelection();
  for (const element of document.querySelectorAll(".follower")) element.dispatchEvent(new Event("place"));
  refreshLinks();
  document.title = dotted(findRun(place.run)?.run_name, "Training runs").join("");
  shownPlace = place;
}

function startAtTop() {
  scrollTo(0, 0);
  byId(chosenView() === "runs" ? "front" : "view").focus({ preventScroll: true });
}

function changeOfTab(view) {
  if (view !== "compare") return viewOf(view);
  return place.view === "compare" ? {} : comparisonOfSelection();
}

const tabs = Object.entries(VIEWS).map(([name, { title, rows }]) =>
  link(() => changeOfTab(name), title, rows && muted(` ${whole(rows.length)}`)),
);
fill(byId("tabs"), tabs);
showHeader();
showHeadline();
showAttention();
showBands();
startRunTable();
startSelection();
startDialog();
ignoreSecondClicksOnNewPlaces();
showPlace();
history.replaceState(history.state ?? {}, "");
// A link with a filter or a sort is about the table, which is far down the page.
if (chosenView() === "runs" && (isFiltered() || place.sort !== START.sort)) byId("runs").scrollIntoView();

addEventListener("popstate", followAddress);
// A canvas keeps the colours that it was drawn in.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const frame of document.querySelectorAll(".frame")) frame.dispatchEvent(new Event("redraw"));
});
