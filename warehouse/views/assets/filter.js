// Which runs the filter lets through, and in which order.

const VERDICTS = ["failed", "warning", "unknown", "ok"];
const statesOf = (run) => [
  run.verdict,
  run.status,
  run.convergence_state,
  run.is_excluded ? "excluded" : null,
  run.duplicate_of && "copy",
  ...(run.findings ?? []),
];

// The page writes best_not_saved as "best not saved", so those words are sought as one.
const PHRASES = [...new Set(archive.runs.flatMap(statesOf))].filter((state) => state?.includes("_"));

const labelsOf = (run) => [["project", run.project], ...(run.labels ?? [])].map((label) => label.join("="));

function searchedText(run) {
  const labels = (run.labels ?? []).flat();
  const parts = [
    run.run_name,
    run.project,
    run.note,
    run.base_model,
    run.primary_metric,
    ...labels,
    ...statesOf(run),
  ];
  return (run.searched ??= parts.join(" ").toLowerCase());
}

const isGlob = (term) => /[*?]/.test(term);

/** A glob covers the whole name, or all that follows one of its slashes. */
function globPattern(glob) {
  const literal = glob.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`(^|/)${literal.replace(/\*+/g, ".*").replaceAll("?", ".")}$`, "i");
}

function termTest(term) {
  const pattern = isGlob(term) && globPattern(term);
  if (pattern) return (run) => pattern.test(run.run_name);
  const hasLabel = (run) => labelsOf(run).some((label) => label.toLowerCase() === term);
  return (run) => searchedText(run).includes(term) || (term.includes("=") && hasLabel(run));
}

/** Setting the same text again would move the caret. */
function showSearch(box, text) {
  if (box.value !== text) box.value = text;
}

/** Terms are parted by spaces, but for those in double quotes. */
function termsOf(filter) {
  const tidy = filter.toLowerCase().replace(/\s+/g, " ");
  const joined = PHRASES.reduce((text, phrase) => text.replaceAll(words(phrase), phrase), tidy);
  return (joined.match(/(?:"[^"]*"?|[^\s"])+/g) ?? []).map((term) => term.replaceAll('"', ""));
}

// A run that ended on NaN is the worst of all, and so is any gap from a best of 0.
const costOf = (run, value) =>
  value == null ? null : isNotFinite(value) ? Infinity : run.higher_is_better ? -value : value;
const hasEndlessGap = (run) => isNotFinite(run.final_value) || run.gap_band === "best is 0";

/** Values of different metrics do not compare, so a sort by one keeps each metric together. */
const SORTS = {
  name: { key: (run) => run.run_name },
  verdict: { key: (run) => VERDICTS.indexOf(run.verdict) },
  status: { key: (run) => run.status },
  steps: { key: (run) => run.global_step },
  metric: { key: (run) => run.primary_metric },
  best: { key: (run) => costOf(run, run.best_value), within: (run) => run.primary_metric },
  final: { key: (run) => costOf(run, run.final_value), within: (run) => run.primary_metric },
  gap: { key: (run) => (hasEndlessGap(run) ? Infinity : run.gap_pct) },
  convergence: { key: (run) => run.convergence_state },
};

const chosenSort = () => sortNamed(place.sort, SORTS, "name");

/** The address has band=COLUMN:VALUE, after a click on one of the bars. */
const chosenBand = () => place.band.split(":");
const isFiltered = () => Boolean(place.filter.trim() || place.verdict || place.of_project || place.band);

function filteredRuns() {
  const [column, band] = chosenBand();
  const tests = termsOf(place.filter).map(termTest);
  if (place.verdict) tests.push((run) => run.verdict === place.verdict);
  if (place.of_project) tests.push((run) => run.project === place.of_project);
  if (place.band) tests.push((run) => run.is_counted && run[column] === band);
  const runs = archive.runs.filter((run) => tests.every((test) => test(run)));
  return sorted(runs, chosenSort(), (run) => run.run_name);
}
