// Links within the page.

// For each link, the function that gives its change of place.
const changesOfLinks = new WeakMap();

/** `change` may be a function, where the link's target depends on the filter or the selection. */
function link(change, ...children) {
  const changeNow = typeof change === "function" ? change : () => change;
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changeNow());
  };
  const element = h("a", { href: addressOf(placeAfter(changeNow())), onclick }, children);
  changesOfLinks.set(element, changeNow);
  return element;
}

/** A link that is copied, or opened in a new tab, must show what a click on it would. */
function refreshLinks() {
  for (const element of document.querySelectorAll("a")) {
    element.href = addressOf(placeAfter(changesOfLinks.get(element)()));
  }
}

/** The first click of a double click may change the page. The second must not hit what it brings. */
function ignoreSecondClicksOnNewPlaces() {
  let pressedOn = null;
  const where = () => JSON.stringify([place.view, place.project, place.sweep, place.run]);
  const ignore = (event) => {
    if (event.type === "mousedown" && event.detail === 1) pressedOn = where();
    if (event.detail < 2 || pressedOn === where()) return;
    event.preventDefault();
    event.stopPropagation();
  };
  for (const type of ["mousedown", "click", "dblclick"]) addEventListener(type, ignore, { capture: true });
}

function styled(element, name) {
  element.classList.add(name);
  return element;
}

/** A name that may break after its slashes, with its folders quieter than its last part. */
function pathName(name) {
  const parts = name.split(/(?<=\/)/);
  const last = parts.pop();
  return [parts.map((part) => [h("span.folder", part), h("wbr")]), last];
}

const viewOf = (view, change) => ({ view, ...NEW_VIEW, ...change });
const runLink = (run, prefix = "") =>
  styled(link({ run: run.run_id }, pathName(run.run_name.slice(prefix.length))), "name");
const projectLink = (project) => link(viewOf("projects", { project }), project);
const sweepLink = (sweep) => link(viewOf("sweeps", { sweep }), sweep);

/** A page that ranks its runs by a metric gives it, so that their comparison opens on the same one. */
const compareLink = (runs, text, metric) =>
  link(viewOf("compare", { compare: idList(runs), metric: metric ?? "" }), text);
