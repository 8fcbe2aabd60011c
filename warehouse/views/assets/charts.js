// Charts that share their steps, their zoom and their scale, and the controls for these.

// No zoom is narrower than this many steps.
const LEAST_ZOOM = 2;

/** `strokesOf` gives the strokes that draw a curve. The group spans the steps of all `curves`. */
function chartGroup(curves, strokesOf) {
  const first = Math.min(0, lowest(curves.map((curve) => curve.x[0])));
  const last = Math.max(first + 1, highest(curves.map((curve) => curve.x.at(-1))));
  const charts = [];
  const button = (text, ariaLabel, onclick) =>
    h("button.control", { ariaLabel, title: ariaLabel, onclick }, text);
  const zoomed = h("button.chip", { hidden: true, title: "Show all steps" });
  const zoomOut = button("−", "Zoom out", () => group.zoomBy(2));

  const group = {
    span: last - first,
    shown: [first, last],
    isLog: false,
    singledOut: null,
    strokesOf,
    zoomControls: h(
      "span.zoom",
      zoomed,
      zoomOut,
      button("+", "Zoom in", () => group.zoomBy(0.5)),
    ),
    add(spec) {
      charts.push(makeChart(group, spec));
      return charts.at(-1).figure;
    },
    change(change) {
      Object.assign(group, change);
      charts.forEach((chart) => chart.draw());
    },
    zoomTo(from, to) {
      const span = Math.min(Math.max(Math.round(to - from), LEAST_ZOOM), group.span);
      const start = Math.min(Math.max(Math.round(from), first), last - span);
      zoomed.hidden = span === group.span;
      zoomed.textContent = `Steps ${whole(start)} to ${whole(start + span)} ✕`;
      group.change({ shown: [start, start + span] });
    },
    /** Around `centre`, or else around the middle of what is shown. */
    zoomBy(factor, centre) {
      const [from, to] = group.shown;
      const [middle, reach] = [centre ?? (from + to) / 2, (factor * (to - from)) / 2];
      group.zoomTo(middle - reach, middle + reach);
    },
    showAllSteps: () => group.zoomTo(first, last),
    /** Fades the lines of all other runs; a second time brings them back. */
    singleOut: (number) => group.change({ singledOut: group.singledOut === number ? null : number }),
  };
  zoomed.onclick = () => {
    group.showAllSteps();
    zoomOut.focus();
  };
  return group;
}

function logSwitch(checked, onSwitch) {
  const onchange = (event) => onSwitch(event.target.checked);
  return h("label.switch", h("input", { type: "checkbox", checked, onchange }), "Log scale");
}

const zoomHint = () =>
  h(
    "p.hint.muted",
    "Drag across a chart to zoom. ",
    h("span.for-touch", "Tap it to read a value."),
    h("span.for-keys", "With the keyboard: + and − zoom, ← and → read values, 0 shows all steps."),
  );

/** A grid of the first charts, and the button that adds the rest. */
function chartGrid(group, specs, first) {
  const grid = h("div.curves");
  return [grid, paged(grid, specs, group.add, first, 12)];
}
