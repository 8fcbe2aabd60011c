// One run, in a dialog that the address opens: report.html#RUN_ID.

const dialog = byId("run");
const FIRST_CURVES = 6;
let charts = [];
let redraw = () => {};

function plainTable(headings, rows) {
  const cell = (tag, index) => (headings[index].startsWith(">") ? `${tag}.number` : tag);
  return h(
    "div.scroll",
    h(
      "table",
      h("thead", h("tr", headings.map((text, index) => h(cell("th", index), text.replace(">", ""))))),
      h("tbody", rows.map((row) => h("tr", row.map((text, index) => h(cell("td", index), text))))),
    ),
  );
}

const valueAt = (value, step) => [brief(value), step != null && h("span.muted.step", ` at\u00a0${whole(step)}`)];

function aboutRun(run, summary = {}) {
  const planned = summary.max_steps ? ` of ${whole(summary.max_steps)}` : "";
  const hours = summary.est_hours;
  const parts = [
    `${words(run.status)} at step ${whole(run.global_step)}${planned}`,
    summary.epoch != null && `epoch ${brief(summary.epoch, 3)}`,
    hours > 0 && `about ${hours < 1 ? `${brief(hours * 60, 2)} min` : `${brief(hours, 2)} h`}`,
    summary.hours_unknown_because && `hours unknown, as ${summary.hours_unknown_because}`,
    !run.is_censored && summary.steps_after_final > 0 && `${counted(summary.steps_after_final, "step")} after its last eval`,
    summary.objective !== "supervised" && summary.objective,
    run.is_censored && "its final values may yet change",
    run.base_model,
    summary.duplicate_name && `a copy of ${summary.duplicate_name}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

function curvesSection(detail) {
  if (!detail.curves.length) return h("p.muted", "This run logged no numbers during training.");
  const findings = detail.findings.filter((row) => row.severity !== "info" && row.first_step);
  const grid = h("div.curves");
  const log = h("input", { type: "checkbox", onchange: () => redraw() });
  const first = Math.min(0, ...detail.curves.map((curve) => curve.x[0]));
  const steps = [first, Math.max(first + 1, ...detail.curves.map((curve) => curve.x.at(-1)))];
  let shown = FIRST_CURVES;
  const showAll = () => {
    shown = Infinity;
    redraw();
  };
  const more = h("button.more", { onclick: showAll }, `Show all ${detail.curves.length} curves`);
  redraw = () => {
    charts.forEach((chart) => chart.destroy());
    const curves = detail.curves.slice(0, shown);
    if (grid.children.length !== curves.length) grid.replaceChildren(...curves.map(() => h("figure")));
    charts = curves.map((curve, index) => drawCurve(grid.children[index], curve, steps, findings, log.checked));
    more.hidden = shown >= detail.curves.length;
  };
  const key = [
    detail.curves.some((curve) => curve.best) && [h("span.ok", "◆"), " best "],
    detail.curves.some((curve) => curve.non_finite) && [h("span.failed", "✕"), " not finite "],
    findings.length > 0 && [h(`span.${findings[0].severity}`, "┆"), " a finding starts "],
  ];
  return h(
    "section",
    h(
      "div.toolbar",
      h("h3", "Curves by step"),
      key.filter(Boolean).map((parts) => h("span.muted", parts)),
      h("label", log, " Log scale"),
    ),
    grid,
    more,
    detail.more_curves > 0 &&
      h("p.muted", `${whole(detail.more_curves)} more are left out; draw them with warehouse plot.`),
  );
}

function detailSections(detail) {
  const findings = detail.findings.map((row) =>
    h(`p.finding.${row.severity}`, h("b", words(row.finding)), h("span", row.evidence)),
  );
  const metrics = detail.metrics.map((row) => [
    [
      h(row.is_primary ? "b" : "span", `${row.log_key}\u00a0${row.higher_is_better ? "↑" : "↓"}`),
      row.is_primary && h("span.muted", detail.summary.primary_is_guess ? " primary (a guess)" : " primary"),
      row.source === "train" && h("span.muted", " smoothed"),
    ],
    valueAt(row.best_value, row.best_step),
    valueAt(row.final_value, row.final_step),
    percent(row.gap_pct),
    whole(row.converged_step),
    words(row.state),
  ]);
  const checkpoints = detail.checkpoints.map((row) => [
    row.name,
    h(row.advice === "keep" ? "b" : "span.muted", row.advice),
    row.reason,
    bytes(row.bytes),
  ]);
  const term = (name, value) => h("div", h("dt", name), h("dd", value));
  const settings = detail.settings.map(([name, value]) => term(name, value));
  const signals = detail.signals.map((row) => term(row.signal, `${brief(row.early_value, 3)} → ${brief(row.late_value, 3)}`));
  const results = detail.after_training.map(([name, value]) => term(name, brief(value)));
  const section = (title, rows, body) => rows.length > 0 && h("section", h("h3", title), body);
  return [
    ...findings,
    curvesSection(detail),
    section(
      "Best against final",
      metrics,
      plainTable(["Metric", ">Best", ">Final", ">Gap", ">Converged at", "State"], metrics),
    ),
    section("Measured after training", results, h("dl", results)),
    section("Signals, from the first fifth of the run to the last", signals, h("dl", signals)),
    section("Settings", settings, h("dl", settings)),
    section("Checkpoints", checkpoints, plainTable(["Folder", "Advice", "Why", ">Size"], checkpoints)),
  ];
}

function followAddress() {
  charts.splice(0).forEach((chart) => chart.destroy());
  redraw = () => {};
  const run = archive.runs.find((run) => `#${encodeURIComponent(run.run_id)}` === location.hash);
  if (!run) return dialog.close();
  const detail = detailOf(run);
  const absent = "To keep this page small, this run's curves were left out. See them with warehouse show.";
  dialog.replaceChildren(
    h(
      "header",
      h("h2.name", { id: "run-name" }, runName(run), " ", badge(run.verdict)),
      h("button.close", { onclick: () => dialog.close(), ariaLabel: "Close" }, "✕"),
      h("p.muted", aboutRun(run, detail?.summary)),
    ),
    h(
      "div.body",
      { tabIndex: -1, autofocus: true },
      detail ? detailSections(detail) : [run.evidence && h("p", run.evidence), h("p.notice", absent)],
    ),
  );
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  redraw();
}

dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("close", () => {
  // An empty fragment would scroll the page to its top.
  if (!dialog.open && location.hash) history.pushState(null, "", location.href.split("#")[0]);
});
addEventListener("hashchange", followAddress);
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  // A phone's address bar changes the height on every scroll.
  if (dialog.open && innerWidth !== drawnWidth) redraw();
  drawnWidth = innerWidth;
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => dialog.open && redraw());
