// Links within the page.

/** A click keeps the filter and the selection. Opened in a new tab, the link starts afresh. */
function link(change, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(change);
  };
  return h("a", { href: addressOf(change), onclick }, children);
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

const viewOf = (view, change) => ({ view, project: "", sweep: "", ...change });
const runLink = (run, prefix = "") =>
  styled(link({ run: run.run_id }, pathName(run.run_name.slice(prefix.length))), "name");
const projectLink = (project) => link(viewOf("projects", { project }), project);
const sweepLink = (sweep) => link(viewOf("sweeps", { sweep }), sweep);
const compareLink = (runs, text) => link(viewOf("compare", { select: selectionOf(runs) }), text);
