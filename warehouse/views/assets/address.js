// Where the reader is. All of it is in the address, so that a link shows what its sender saw.

const START = {
  view: "runs",
  project: "",
  sweep: "",
  filter: "",
  verdict: "",
  band: "",
  sort: "name",
  select: "",
  smooth: "0",
  log: "",
  run: "",
};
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
  history.replaceState(history.state, "", addressOf(place));
}

/** Goes to another view, or opens a run. Back returns from it. */
function go(change) {
  const opensRun = Boolean(change.run);
  place = { ...place, run: "", ...change };
  history.pushState({ opensRun }, "", addressOf(place));
  showPlace();
  if (!opensRun) startAtTop();
}

/** Takes back the step that opened the run, so that Back does not open it again. */
function leaveRun() {
  if (history.state?.opensRun) history.back();
  else adjust({ run: "" });
}

function followAddress() {
  place = readAddress();
  showPlace();
}
