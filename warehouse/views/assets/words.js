// Wording numbers and names.

const UNKNOWN = "–";
const DIGITS_OF_A_DOUBLE = 17;
const whole = (value) => (value == null ? UNKNOWN : value.toLocaleString("en-US"));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name?.replaceAll("_", " ") ?? UNKNOWN;
const percent = (value) => (value == null ? UNKNOWN : `${brief(value, 2)}%`);
const directed = (key, higherIsBetter) =>
  higherIsBetter == null ? (key ?? UNKNOWN) : `${key}\u00a0${higherIsBetter ? "↑" : "↓"}`;

// It follows its figure, since in front it would pass for a minus.
const SMOOTHED = "~";
const SMOOTHED_NOTE = `${SMOOTHED} marks a smoothed figure: a mean of logged values.`;
const isSmoothedKey = (key) => archive.smoothed_keys.includes(key);
const smoothedTag = (key) => isSmoothedKey(key) && h("small.muted", `${SMOOTHED}\u00a0smoothed`);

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

/** The fewest digits, from `least`, with which `brief` tells these numbers apart. */
function digitsToTell(values, least = 4) {
  const numbers = [...new Set(values)].filter((value) => typeof value === "number");
  const tellsApart = (digits) =>
    new Set(numbers.map((value) => brief(value, digits))).size === numbers.length;
  let digits = least;
  while (digits < DIGITS_OF_A_DOUBLE && !tellsApart(digits)) digits++;
  return digits;
}

/** A best or a final of the metric `key`. That of a train series is smoothed, and says so. */
function score(value, key, digits = 4) {
  return brief(value, digits) + (typeof value === "number" && isSmoothedKey(key) ? SMOOTHED : "");
}

/** Writes scores that stand together. One gets more digits only where it would look like another. */
function scoreWriter(values, key) {
  // Scores that agree in this many digits differ only by the rounding of floats.
  const mostDigits = 8;
  const lookalikes = groupedBy(values, (value) => brief(value));
  return (value) => score(value, key, Math.min(digitsToTell(lookalikes.get(brief(value)) ?? []), mostDigits));
}

/** Texts that stand for different things. Those that came out alike, as two cut paths may, get a number. */
function numberedIfAlike(texts) {
  const places = groupedBy([...texts.keys()], (index) => texts[index]);
  return texts.map((text, index) =>
    places.get(text).length > 1 ? `${text} (${places.get(text).indexOf(index) + 1})` : text,
  );
}

/** The different values of one setting. Long or tiny fractions are rounded, but never to the same text. */
function settingValues(texts) {
  const isAwkwardFraction = (text) => /^-?\d+(\.\d{4,}|(\.\d+)?e-\d+)$/.test(text);
  const digits = digitsToTell(texts.map(Number).filter(Number.isFinite));
  return numberedIfAlike(texts.map((text) => (isAwkwardFraction(text) ? brief(Number(text), digits) : text)));
}

/** Such as "900 steps", or "900 to 1,000 steps". */
function stepRange(counts) {
  const [least, most] = [lowest(counts), highest(counts)];
  return (least < most ? `${whole(least)} to ` : "") + counted(most, "step");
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
