// The list of sweeps, and the page of one: its outcome against each setting that varies.

// Outcomes that span more than this factor get a log scale, lest one failed run squash the rest.
const LOG_SCALE_FROM = 50;
// In pixels. A random search has a value for each run, so its rows shrink and most lose their label.
const ROW_HEIGHT = 30;
const LABEL_HEIGHT = 20;
const MAX_PLOT_HEIGHT = 330;

const effectOf = ({ effect }) => (effect == null ? UNKNOWN : `${Math.round(100 * effect)}%`);

const SWEEP_COLUMNS = [
  {
    title: "Sweep",
    sort: "name",
    style: ".text",
    cell: ({ name }) => sweepLink(name),
  },
  { title: "Runs", sort: "runs", style: ".number", cell: (sweep) => whole(sweep.outcomes.length) },
  {
    title: "Outcome",
    sort: "metric",
    style: ".metric",
    cell: (sweep) => directed(sweep.log_key, sweep.higher_is_better),
  },
  {
    title: "Mattered most",
    style: ".prose",
    cell: ({ settings: [lead] }) => [
      lead.effect > 0 ? lead.parameter : muted(lead.effect == null ? "cannot tell" : "none"),
      h("small.muted", lead.cautions.join("; ")),
    ],
  },
  {
    title: "Variance explained",
    sort: "effect",
    style: ".number",
    cell: (sweep) => effectOf(sweep.settings[0]),
  },
];
const SWEEP_SORTS = {
  name: { key: (sweep) => sweep.name },
  runs: largestFirst((sweep) => sweep.outcomes.length),
  metric: { key: (sweep) => sweep.log_key },
  effect: largestFirst((sweep) => sweep.settings[0].effect),
};

const sweepsCard = (sweeps) =>
  h(
    "section.card",
    countHeading("Sweeps", sweeps.length),
    table(SWEEP_COLUMNS, sweeps, { style: ".stacked" }),
  );

function sweepsView() {
  if (!archive.total_sweeps) {
    return h(
      "section.card.empty",
      "There is no sweep here: no runs side by side in a folder differ in a setting.",
    );
  }
  return listCard({
    noun: "sweep",
    title: "Sweeps",
    rows: archive.sweeps,
    total: archive.total_sweeps,
    columns: SWEEP_COLUMNS,
    sorts: SWEEP_SORTS,
    textsOf: (sweep) => [sweep.name, sweep.log_key, ...sweep.settings.map((setting) => setting.parameter)],
    style: ".stacked",
  });
}

/** Places elements by their outcome, on the one axis that all of a sweep's plots share. */
function outcomeAxis(outcomes) {
  const values = outcomes.map(([, value]) => value).filter((value) => fitsScale(value));
  const isLog = lowest(values) > 0 && highest(values) > LOG_SCALE_FROM * lowest(values);
  const range = valueRange(
    values.filter((value) => fitsScale(value, isLog)),
    isLog,
  );
  const ticks = valueTicks(range, isLog, 5);
  const [low, high] = isLog ? range.map(Math.log) : range;
  const put = (element, value) => {
    const share = ((isLog ? Math.log(value) : value) - low) / (high - low);
    element.style.left = `${100 * Math.min(Math.max(share, 0), 1)}%`;
    return element;
  };
  return { isLog, put, ticks, labels: tickLabels(ticks) };
}

const hasOutcome = ([, outcome]) => outcome != null;

function settingPlot(sweep, { levels }, axis) {
  // A reader can guess the numbers between two labels, but not the names.
  const isNumeric = levels.every(({ value }) => Number.isFinite(Number(value)));
  const height = Math.max(
    Math.min(ROW_HEIGHT, MAX_PLOT_HEIGHT / levels.length),
    isNumeric ? 0 : LABEL_HEIGHT,
  );
  const labelEvery = Math.ceil(LABEL_HEIGHT / height);
  const texts = settingValues(levels.map(({ value }) => value));
  const writeMean = scoreWriter(
    levels.map(({ mean }) => mean),
    sweep.log_key,
  );
  const dot = ([id, outcome], text) => {
    const run = runsById.get(id);
    const title = dotted(run.run_name, text, score(outcome, sweep.log_key), mainFinding(run)).join("");
    // The table below has the same links for the keyboard.
    const mark = Object.assign(link({ run: id }), { title, tabIndex: -1, className: `dot ${run.verdict}` });
    return axis.put(mark, outcome);
  };
  const rows = levels.map(({ value, mean, trials }, index) => {
    const scored = trials.map((trial) => sweep.outcomes[trial]).filter(hasOutcome);
    const lacking = trials.length - scored.length;
    const label = [texts[index], lacking > 0 && h("small.warning", `${whole(lacking)} with no outcome`)];
    const row = h(
      "div.outcomes",
      h("span.label", { title: value }, (index % labelEvery === 0 || lacking > 0) && label),
      h(
        "span.track",
        axis.ticks.map((tick) => axis.put(h("i.grid"), tick)),
        scored.length > 1 && axis.put(h("i.mean"), mean),
        scored.map((outcome) => dot(outcome, texts[index])),
      ),
      h("span.number", labelEvery === 1 && writeMean(mean)),
    );
    row.style[labelEvery === 1 || lacking > 0 ? "minHeight" : "height"] = `${height}px`;
    return row;
  });
  const labels = axis.ticks.map((tick, index) => axis.put(h("span.tick", axis.labels[index]), tick));
  return [
    rows,
    h(
      "div.outcomes.axis.muted",
      h("span"),
      h("span.track", labels),
      h("span.number", labelEvery === 1 && "mean"),
    ),
  ];
}

function settingCard(sweep, setting, axis) {
  const { companions, total_companions: total, cautions } = setting;
  const others = total > companions.length ? ` and ${whole(total - companions.length)} more` : "";
  const unrecorded = sweep.outcomes.length - setting.levels.flatMap((level) => level.trials).length;
  const explains = setting.effect != null && `explains ${effectOf(setting)} of the variance`;
  return h(
    "section.card",
    h("div.toolbar", h("h3.name", setting.parameter), muted(explains)),
    settingPlot(sweep, setting, axis),
    unrecorded > 0 && h("small.muted", `Not recorded by ${counted(unrecorded, "run")}.`),
    total > 0 && h("small.muted", `Varies as one with ${companions.join(", ")}${others}.`),
    cautions.length > 0 && h("small.warning", cautions.join("; ")),
  );
}

function sweepView(sweep) {
  const { outcomes, settings, total_settings: total, higher_is_better: isHigherBetter } = sweep;
  const metric = sweep.log_key ?? "metric";
  const axis = outcomeAxis(outcomes);
  const entries = outcomes.map(([id, value]) => ({ run: runsById.get(id), value }));
  const byOutcome = { key: ({ value }) => value, isReversed: isHigherBetter };
  const lacking = outcomes.filter((outcome) => !hasOutcome(outcome)).length;
  const about = dotted(
    `Each dot is a run's best ${isSmoothedKey(sweep.log_key) ? "smoothed " : ""}${metric}; ${isHigherBetter ? "right" : "left"} is better`,
    entries.some(({ run }) => run.verdict === "failed") &&
      "red runs failed, and show their final value if they have no best",
    axis.isLog && "log scale",
    total > settings.length && `the ${settings.length} of ${whole(total)} settings that mattered most`,
  );
  return [
    h("header", h("h2.title.name", sweep.name), h("p.muted", about)),
    lacking > 0 &&
      h(
        "p.notice",
        `${whole(lacking)} of ${counted(outcomes.length, "run")} gave no finite ${metric}. ` +
          "The dots, the means and the shares of variance leave out such runs; the table lists them last.",
      ),
    h(
      "div.effects",
      settings.map((setting) => settingCard(sweep, setting, axis)),
    ),
    rankingTable(
      sorted(entries, byOutcome, ({ run }) => run.run_name),
      sweep.log_key,
    ),
  ];
}
