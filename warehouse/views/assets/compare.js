// Runs side by side: those selected, or else those that the filter lets through.

// The style sheet has this many colours. Further runs take them again, with dashes.
const HUES = 10;
const MAX_COMPARED = 2 * HUES;
const MAX_SMOOTHING_PERCENT = 20;

const wantedRuns = () => (place.select ? runsOf(selectedIds()) : filteredRuns());

/** The log keys, with the metric that most of the runs are judged by first. */
function keysToCompare(runs) {
  const counts = new Map();
  for (const { key } of runs.flatMap(curvesOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const isShared = (key) => counts.get(key) > 1;
  const judged = (key) => runs.filter((run) => run.primary_metric === key).length;
  return [...counts.keys()].sort(
    (a, b) => isShared(b) - isShared(a) || judged(b) - judged(a) || counts.get(b) - counts.get(a),
  );
}

const afterTraining = (summary) =>
  summary?.after_training_metric &&
  h("small.muted", `${summary.after_training_metric} ${brief(summary.after_training_value)} after training`);

function whatIsLeftOut(run) {
  if (!detailOf(run)) return h("small.muted", "The page had no room for its curves and settings.");
  const count = detailOf(run).logged_curves - curvesOf(run).length;
  return count > 0 && h("small.muted", `The page leaves out ${whole(count)} of its curves.`);
}

function membersCard(members, prefix, metric, group) {
  const rowOf = ({ run }) => detailOf(run)?.metrics.find((row) => row.log_key === metric);
  const remove = ({ run }) => {
    adjust({ select: selectionOf(members.map((member) => member.run).filter((other) => other !== run)) });
    byId("view").focus({ preventScroll: true });
  };
  const singleOut = (member) => {
    const label = `Single out ${member.name}`;
    return h(
      "button",
      { title: label, ariaLabel: label, onclick: () => group.singleOut(member.number) },
      numberChip(member),
    );
  };
  const removeButton = (member) =>
    members.length > 1 &&
    h("button.remove", { ariaLabel: `Remove ${member.name}`, onclick: () => remove(member) }, "✕");
  const nameOf = ({ run }) => [
    runLink(run, prefix),
    standing(run) && muted(` ${standing(run)}`),
    findingLine(run),
    afterTraining(detailOf(run)?.summary),
    whatIsLeftOut(run),
  ];
  const columns = [
    { title: "", style: ".rank", cell: singleOut },
    { title: "Run", style: ".text", cell: nameOf },
    { title: "Best", style: ".number", cell: (member) => brief(rowOf(member)?.best_value) },
    { title: "Final", style: ".number", cell: (member) => brief(rowOf(member)?.final_value) },
    { title: "", style: ".rank", cell: removeButton },
  ];
  const judged = members.map(rowOf).find(Boolean);
  return h(
    "section.card.members",
    h(
      "div.toolbar",
      h("h2.name", prefix ? `${prefix}*` : "Runs"),
      judged && muted(directed(metric, judged.higher_is_better)),
    ),
    table(columns, members),
  );
}

/** The width of the moving average, in steps. The address holds it as a share of all steps. */
function smoothingWidth(group) {
  const share = Math.min(Math.max(Number(place.smooth) || 0, 0), MAX_SMOOTHING_PERCENT) / 100;
  return Math.round(share * group.span);
}

function smoothingSlider(group) {
  const width = h("output.muted");
  const slider = h("input", {
    type: "range",
    min: 0,
    max: MAX_SMOOTHING_PERCENT,
    value: Number(place.smooth) || 0,
  });
  const showWidth = () => fill(width, smoothingWidth(group) ? counted(smoothingWidth(group), "step") : "off");
  slider.oninput = () => {
    adjust({ smooth: slider.value });
    showWidth();
  };
  showWidth();
  return h(
    "label.switch",
    { title: "The centred mean of each train series. Evals stay as logged." },
    "Smoothing",
    slider,
    width,
  );
}

function chartsCard(members, keys, group) {
  if (!keys.length) return h("section.card.charts", h("p.muted", "The page holds no curves of these runs."));
  const linesOf = (key) =>
    members
      .map((member) => ({ ...member, curve: curvesOf(member.run).find((curve) => curve.key === key) }))
      .filter((line) => line.curve);
  const hasTrainSeries = members.some(({ run }) => curvesOf(run).some((curve) => curve.is_train));
  return h(
    "section.card.charts",
    h(
      "div.toolbar",
      h("h2", "Curves by step"),
      hasTrainSeries && smoothingSlider(group),
      logSwitch(Boolean(place.log), (isLog) => adjust({ log: isLog ? "1" : "" })),
      group.zoomControls,
    ),
    zoomHint(),
    chartGrid(
      group,
      keys.map((key) => ({ key, lines: linesOf(key) })),
      5,
    ),
  );
}

// The charts of the comparison that is on the page.
let comparedCharts = null;

function compareView() {
  const wanted = wantedRuns();
  const runs = wanted.slice(0, MAX_COMPARED);
  const source = place.select ? "from the selection" : isFiltered() ? "from the filter" : "from the table";
  const choose = link(viewOf("runs"), "Choose others");
  if (!runs.length) return h("section.card.empty", "There are no runs to compare. ", choose);
  const prefix = sharedPrefix(runs.map((run) => run.run_name));
  const members = runs.map((run, index) => ({
    run,
    number: index + 1,
    name: run.run_name.slice(prefix.length),
    hue: `hue-${index % HUES}`,
    isDashed: index >= HUES,
  }));
  const keys = keysToCompare(runs);
  const group = chartGroup(runs.flatMap(curvesOf), (curve) => smoothedStrokes(curve, smoothingWidth(group)));
  comparedCharts = group;
  const count =
    (runs.length < wanted.length ? `The first ${runs.length} of ` : "") + counted(wanted.length, "run");
  return [
    h("p.muted", `${count} ${source}. `, choose),
    h(
      "div.comparison",
      membersCard(members, prefix, keys[0], group),
      chartsCard(members, keys, group),
      differencesCard(members.filter(({ run }) => detailOf(run))),
    ),
  ];
}
