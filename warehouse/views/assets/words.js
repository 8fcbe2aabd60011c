// Wording numbers and names.

const UNKNOWN = "–";
const whole = (value) => (value == null ? UNKNOWN : value.toLocaleString("en-US"));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name?.replaceAll("_", " ") ?? UNKNOWN;
const percent = (value) => (value == null ? UNKNOWN : `${brief(value, 2)}%`);
const directed = (key, higherIsBetter) =>
  higherIsBetter == null ? (key ?? UNKNOWN) : `${key}\u00a0${higherIsBetter ? "↑" : "↓"}`;

/** NaN and Infinity arrive as text, since JSON cannot hold them. */
const isNotFinite = (value) => typeof value === "string";

function brief(value, digits = 4) {
  if (typeof value !== "number") return value ?? UNKNOWN;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e9)) {
    return value
      .toExponential(digits - 1)
      .replace(/(\.\d*?)0*e/, "$1e")
      .replace(/\.?e\+?/, "e");
  }
  return size >= 10 ** (digits - 1) ? whole(Math.round(value)) : String(+value.toPrecision(digits));
}

/** A setting's value. A long or tiny fraction is written as the page writes other numbers. */
function settingValue(text, digits) {
  const isAwkwardFraction = /^-?\d+(\.\d{4,}|(\.\d+)?e-\d+)$/.test(text);
  return isAwkwardFraction ? brief(Number(text), digits) : text;
}

function bytes(count) {
  if (count == null) return UNKNOWN;
  const power = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${brief(count / 1000 ** power, 3)}\u00a0${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function duration(hours) {
  if (hours == null) return UNKNOWN;
  if (hours >= 1) return `${brief(hours, 2)}\u00a0h`;
  return hours * 60 >= 1 ? `${brief(hours * 60, 2)}\u00a0min` : `${brief(hours * 3600, 2)}\u00a0s`;
}

/** A run's main finding with its step, such as "diverged from step 225". */
const mainFinding = (run) => run.main_finding && `${words(run.main_finding)} ${run.when ?? ""}`.trim();

/** The whole folders and words that all names start with. A number keeps the word before it. */
function sharedPrefix(names) {
  if (names.length < 2) return "";
  for (const { 0: separator, index } of [...names[0].matchAll(/[/_-]/g)].reverse()) {
    const prefix = names[0].slice(0, index + 1);
    const readable = separator === "/" ? /^./ : /^\p{L}/u;
    if (names.every((name) => name.startsWith(prefix) && readable.test(name.slice(index + 1)))) return prefix;
  }
  return "";
}
