// One run, in a dialog over the view. It opens on the verdict, the primary curve and the checkpoint.

const dialog = byId("run");
const NO_ROOM = "To keep this page small, this run's curves were left out. See them with warehouse show.";

function aboutRun(run, summary = {}) {
  const planned = summary.max_steps ? ` of ${whole(summary.max_steps)}` : "";
  const hasUnevaluatedSteps = !run.is_censored && summary.steps_after_final > 0;
  return dotted(
    ["project ", projectLink(run.project)],
    `${words(run.status)} ${summary.log_is_cut_short ? "after" : "at"} step ${whole(run.global_step)}${planned}`,
    summary.log_is_cut_short && "its log is cut short",
    summary.epoch != null && `epoch ${brief(summary.epoch, 3)}`,
    summary.est_hours > 0 && `${summary.hours_basis === "measured" ? "after" : "about"} ${duration(summary.est_hours)}`,
    summary.started && `started ${summary.started}`,
    summary.resumes > 0 && counted(summary.resumes, "resume"),
    summary.hours_unknown_because && `hours unknown, as ${summary.hours_unknown_because}`,
    hasUnevaluatedSteps && `${counted(summary.steps_after_final, "step")} after its last eval`,
    summary.objective !== "supervised" && summary.objective,
    run.base_model,
    summary.parent_name && parentLine(summary),
    run.original_name && copyLine(run),
    run.is_excluded && "excluded from rankings and totals",
  );
}

/** The parent has no link if the report leaves it out. */
function parentLine({ parent_run_id: id, parent_name: name, parent_step: step }) {
  const parent = runsById.get(id);
  return ["began from ", parent ? runLink(parent) : name, step != null && ` at step ${whole(step)}`];
}

/** The original has no link if the report leaves it out. */
function copyLine({ duplicate_of: id, original_name: name }) {
  return ["a copy of ", runsById.has(id) ? link({ run: id }, pathName(name)) : name];
}

const hasWideGap = (run) => TONES[run.gap_band] != null;

/** How a run fell from its best, in a sentence. */
function shortfall(run) {
  const write = scoreWriter([run.best_value, run.final_value], run.primary_metric);
  const gap = run.gap_pct > 0 ? `${percent(run.gap_pct)} worse than` : "against";
  return (
    `${run.primary_metric} ${run.is_censored ? "is" : "ended"} at ${write(run.final_value)}, ` +
    `${gap} its best of ${write(run.best_value)} at step ${whole(run.best_step)}.`
  );
}

function verdictSection(run, findings) {
  const line = (tone, title, text) => h(`p.finding.${tone}`, h("b", title), " ", h("span", text));
  const ending =
    run.convergence_state && `Convergence of ${run.primary_metric}: ${words(run.convergence_state)}.`;
  const hasRegressed = run.convergence_state === "regressed";
  const fellShort = hasRegressed || hasWideGap(run);
  return h(
    "section.verdict",
    run.verdict === "ok" && !fellShort && line("ok", "no fault found", ending),
    !run.main_finding &&
      fellShort &&
      line("warning", hasRegressed ? "regressed" : "short of its best", shortfall(run)),
    run.verdict === "unknown" && line("unknown", "no verdict", "Too little was logged to judge."),
    findings.map((row) => line(row.severity, `${words(row.finding)} ${row.when ?? ""}`.trim(), row.evidence)),
    (run.note || run.labels) && h("p.remark", labelChips(run), run.note && h("span.note", run.note)),
  );
}

const fact = (label, figure, note) => h("div.fact", muted(label), h("b", figure), muted(note));

function checkpointFact(run, { checkpoint_to_use: checkpoint, totals }) {
  const label = "Checkpoint to use";
  if (!totals.checkpoints) return fact(label, "None", "No checkpoint folder was found.");
  if (!checkpoint)
    return fact(
      label,
      "None",
      `${counted(totals.checkpoints, "checkpoint")} on disk, but none is sound and whole.`,
    );
  if (!checkpoint.is_best) return fact(label, checkpoint.name, "The latest; there is no metric to judge by.");
  const value = `${run.primary_metric} ${checkpoint.is_measured ? "" : "about "}${score(checkpoint.value, run.primary_metric)}`;
  const missesBest = checkpoint.is_measured && checkpoint.value !== run.best_value;
  return fact(label, checkpoint.name, dotted(value, missesBest && "the best step has no checkpoint"));
}

/** Only the benchmark score of a final model has no step. */
const placeOf = (step) => (step == null ? "of the final model" : `at step ${whole(step)}`);

/** The rival has no link if the report leaves it out. */
function outlookFact({ outlook, log_key: key, rival_run_id: id, rival_run_name: name, rival_value: value }) {
  const rival = runsById.has(id) ? link({ run: id }, pathName(name)) : name;
  const heading = outlook[0].toUpperCase() + outlook.slice(1);
  return fact("Outlook", heading, ["the run to beat is ", rival, `, at ${score(value, key)}`]);
}

function outcomeFacts(run, { summary, outlook }) {
  const write = scoreWriter([run.best_value, run.final_value], run.primary_metric);
  const smoothed = isSmoothedKey(run.primary_metric) && "smoothed";
  const judged = run.primary_metric && [
    fact(
      [h("span.ok", "◆"), ` Best ${metricOf(run)}`],
      write(run.best_value),
      dotted(
        smoothed,
        run.best_value == null ? "no sound value" : placeOf(run.best_step),
        summary.primary_is_guess && "the choice of metric is a guess",
      ),
    ),
    fact(
      [h("span.ring"), run.is_censored ? " Latest" : " Final"],
      write(run.final_value),
      dotted(smoothed, placeOf(run.final_step), run.gap_pct > 0 && `${percent(run.gap_pct)} worse`),
    ),
  ];
  const measured = summary.after_training_metric;
  const forecast = curveOf(run, run.primary_metric)?.forecast;
  const estimate = forecast && fact("Estimated end", brief(forecast.est_value), forecastInterval(forecast));
  return [
    judged,
    estimate,
    outlook && outlookFact(outlook),
    measured && fact("After training", brief(summary.after_training_value), measured),
  ];
}

function curveSections(run, detail) {
  const curves = curvesOf(run);
  const facts = h("div.facts", outcomeFacts(run, detail), checkpointFact(run, detail));
  if (!curves.length) return [facts, h("p.muted", "This run logged no numbers during training.")];
  const findings = detail.findings.filter((row) => row.severity !== "info" && row.first_step > 0);
  const group = chartGroup(curves, judgedStrokes, "run_");
  const [lead, ...others] = curves.map((curve) => {
    const row = detail.metrics.find((row) => row.log_key === curve.key);
    const final = row && [row.final_step, row.final_value];
    return {
      key: curve.key,
      findings,
      lines: [{ curve, final, failedStep: run.failed_step, hue: "accent" }],
    };
  });
  const key = h(
    "span.key.muted",
    curves.some((curve) => curve.non_finite) && h("span", h("span.failed", "✕"), " not finite"),
    findings.map((row) => h("span", h(`i.dashes.${row.severity}`), ` ${words(row.finding)} ${row.when}`)),
  );
  const leftOut = detail.logged_curves - curves.length;
  return [
    h(
      "section.lead",
      h("div", group.controls, group.add({ ...lead, style: ".tall" }), key, zoomHint()),
      facts,
    ),
    (others.length > 0 || leftOut > 0) &&
      h(
        "section",
        chartGrid(group, others, 6),
        leftOut > 0 &&
          h("p.muted", `This page leaves out ${counted(leftOut, "curve")}; warehouse plot draws any.`),
      ),
  ];
}

function showRun() {
  const run = findRun(place.run);
  if (!run) return dialog.close();
  const detail = detailOf(run);
  const mainOnly = run.main_finding ? [{ ...run, finding: run.main_finding, severity: run.verdict }] : [];
  fill(
    dialog,
    h(
      "header",
      h("h2.name", { id: "run-name" }, pathName(run.run_name), " ", badge(run.verdict)),
      h("button.close", { onclick: () => dialog.close(), ariaLabel: "Close" }, "✕"),
    ),
    h(
      "div.body",
      { tabIndex: -1, autofocus: true },
      h("p.muted.about", aboutRun(run, detail?.summary)),
      verdictSection(run, detail?.findings ?? mainOnly),
      detail ? [curveSections(run, detail), tableSections(detail)] : h("p.notice", NO_ROOM),
    ),
  );
  if (!dialog.open) dialog.showModal();
  dialog.querySelector(".body").focus({ preventScroll: true });
  dialog.scrollTop = 0;
}

function startDialog() {
  const isOutside = ({ target, clientX: x, clientY: y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    return target === dialog && (x < left || x > right || y < top || y > bottom);
  };
  // A drag that starts inside and ends outside also counts as a click, but must not close the run.
  let wasPressedOutside = false;
  dialog.addEventListener("pointerdown", (event) => (wasPressedOutside = isOutside(event)));
  dialog.addEventListener("click", (event) => wasPressedOutside && isOutside(event) && dialog.close());
  dialog.addEventListener("close", () => {
    if (dialog.open) return;
    dialog.replaceChildren();
    if (findRun(place.run)) leaveRun();
  });
}
