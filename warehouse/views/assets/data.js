// What the page was given. The SQL models made every verdict, best, rank and effect in it.

const parsed = (id) => JSON.parse(byId(id)?.textContent ?? "null");
const archive = { ...parsed("archive"), ...parsed("tables") };
const runsById = new Map(archive.runs.map((run) => [run.run_id, run]));

/** A link may give a run's id or its name. */
const findRun = (text) => runsById.get(text) ?? archive.runs.find((run) => run.run_name === text);

/** The runs with these ids, as far as the page lists them. */
const runsOf = (ids) => ids.map((id) => runsById.get(id)).filter(Boolean);

/** A run's findings, settings and first curves; null where the page had no room for them. */
const detailOf = (run) => (run.detail ??= parsed(`run-${run.run_id}`));

/** All of a run's curves that the page holds, the most telling first. */
const curvesOf = (run) =>
  (run.curves ??= [...(detailOf(run)?.curves ?? []), ...(parsed(`curves-${run.run_id}`) ?? [])]);

/** A run's curve of one log key. Its further curves are parsed only if the first ones lack the key. */
function curveOf(run, key) {
  const isWanted = (curve) => curve.key === key;
  return key == null ? undefined : (detailOf(run)?.curves.find(isWanted) ?? curvesOf(run).find(isWanted));
}

/** A map from each key to the items that have it. Map.groupBy is too new for some readers' browsers. */
function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
