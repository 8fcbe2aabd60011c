// Where the reader is. All of it is in the address, so that a link shows what its sender saw.

// What each part of the page keeps in the address, with the values that it starts from.
const NO_FILTER = { filter: "", verdict: "", of_project: "", band: "" };
const NEW_VIEW = {
  project: "",
  sweep: "",
  find: "",
  order: "",
  compare: "",
  metric: "",
  smooth: "0",
  single: "",
  zoom: "",
  log: "",
  outliers: "",
};
const NO_RUN = { run: "", run_zoom: "", run_log: "", run_outliers: "" };
const START = { view: "runs", ...NO_FILTER, sort: "name", select: "", ...NEW_VIEW, ...NO_RUN };
let place = readAddress();

function readAddress() {
  const fragment = location.hash.slice(1);
  // A bare #RUN_ID opens that run.
  const given = new URLSearchParams(fragment.includes("=") ? fragment : `run=${fragment}`);
  return Object.fromEntries(Object.entries(START).map(([name, usual]) => [name, given.get(name) ?? usual]));
}

function addressOf(state) {
  const changed = Object.entries(state).filter(([name, value]) => value !== START[name]);
  const fragment = String(new URLSearchParams(changed)).replace(/%2C|%2F/g, decodeURIComponent);
  // An empty fragment would scroll the page to its top.
  return location.href.split("#")[0] + (fragment && `#${fragment}`);
}

/** Changes the filter, the sort or the like. Back does not step through such changes. */
function adjust(change) {
  place = { ...place, ...change };
  showPlace();
  history.replaceState(history.state ?? {}, "", addressOf(place));
}

const placeAfter = (change) => ({ ...place, ...NO_RUN, ...change });

/** Goes to another view, or opens a run. Back returns from it. */
function go(change) {
  const opensRun = Boolean(change.run);
  place = placeAfter(change);
  history.pushState({ opensRun }, "", addressOf(place));
  showPlace();
  if (!opensRun) startAtTop();
}

/** Takes back the step that opened the run, so that Back does not open it again. */
function leaveRun() {
  if (history.state?.opensRun) history.back();
  else adjust(NO_RUN);
}

/**
 * Follows a pasted link, or Back and Forward. Only an address that the page has shown has a state.
 * Back and Forward keep the ticks, but for the step that turned them into a comparison.
 */
function followAddress() {
  const next = readAddress();
  const keepsTicks = history.state && place.view !== "compare" && next.view !== "compare";
  adjust(keepsTicks ? { ...next, select: place.select } : next);
}

/** Calls `show` now, and whenever one of these parts of the address changes while `element` is on the page. */
function following(names, element, show) {
  let shown = null;
  const follow = () => {
    const wanted = JSON.stringify(names.map((name) => place[name]));
    if (wanted !== shown) show();
    shown = wanted;
  };
  element.classList.add("follower");
  element.addEventListener("place", follow);
  follow();
  return element;
}
