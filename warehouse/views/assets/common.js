// Building elements and wording numbers. Text reaches the page only as text nodes.

const byId = (id) => document.getElementById(id);
const archive = JSON.parse(byId("archive").textContent);
archive.runs.forEach((run, index) => (run.index = index));

/** A run's curves and findings; null where the page had no room for them. */
function detailOf(run) {
  const element = byId(`run-${run.index}`);
  return element && (run.detail ??= JSON.parse(element.textContent));
}

/** h("td.number", {title: "..."}, "text", child). Null, false and "" are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter((child) => child != null && child !== false && child !== ""));
  return element;
}

const UNKNOWN = "–";
const whole = (value) => (value == null ? UNKNOWN : value.toLocaleString("en-US"));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name?.replaceAll("_", " ") ?? UNKNOWN;
const badge = (verdict) => h(`span.badge.${verdict}`, verdict);

/** NaN and Infinity arrive as strings. */
function brief(value, digits = 4) {
  if (typeof value !== "number") return value ?? UNKNOWN;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e9)) {
    return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  }
  return size >= 10 ** (digits - 1) ? whole(Math.round(value)) : String(+value.toPrecision(digits));
}

const percent = (value) => (value == null ? UNKNOWN : `${brief(value, 2)}%`);

function bytes(count) {
  if (count == null) return UNKNOWN;
  const power = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${brief(count / 1000 ** power, 3)}\u00a0${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** A name that may break after its slashes, with its folders quieter than its last part. */
function runName(run) {
  const parts = run.run_name.split(/(?<=\/)/);
  const last = parts.pop();
  return [...parts.flatMap((part) => [h("span.folder", part), h("wbr")]), last];
}

const runLink = (run) => h("a.name", { href: `#${encodeURIComponent(run.run_id)}` }, runName(run));
