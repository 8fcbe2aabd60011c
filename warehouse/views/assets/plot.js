// Handing a chart's lines to uPlot.

// A line of up to this many points shows each as a dot, on a chart of up to this many lines.
const MAX_DOTS = 40;
const MAX_DOTTED_LINES = 6;

/** `lines` are as `makeChart` takes them, each with its `strokes`. `fit` is as `fitAxis` gives it. */
function drawPlot(frame, lines, findings, fit, { shown, isLog, singledOut }) {
  const isInFront = (line) => !singledOut || line.number === singledOut;
  const range = valueRange(fit.values, isLog);
  const strokes = lines.flatMap((line) =>
    line.strokes.map((stroke) => ({
      ...stroke,
      y: stroke.y.map((value) => (fitsScale(value, isLog) ? withinReach(value, range, isLog) : null)),
      isFaded: !isInFront(line),
      line,
    })),
  );
  const ticks = fit.values.length ? valueTicks(range, isLog, 7) : [];
  const labels = tickLabels(ticks);

  const axis = { stroke: colour("muted"), font: font(11), ticks: { show: false } };
  const options = {
    width: frame.clientWidth,
    height: frame.clientHeight,
    padding: [12, lines.length > HUES ? 46 : lines[0].number ? 32 : 24, 0, 0],
    pxAlign: false,
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false, range: () => shown },
      y: { distr: isLog ? 3 : 1, range: () => range },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 64,
        grid: { show: false },
        values: (_, steps) => steps.map((step) => (Number.isInteger(step) ? whole(step) : "")),
      },
      {
        ...axis,
        size: 14 + 6.5 * Math.max(4, ...labels.map((label) => label.length)),
        grid: { stroke: colour("line"), width: 1 },
        incrs: INCREMENTS,
        splits: () => ticks,
        filter: () => ticks,
        values: () => labels,
      },
    ],
    series: [{}, ...strokes.map((stroke) => seriesOf(stroke, lines.length))],
    hooks: { draw: [(plot) => drawMarks(plot, lines.filter(isInFront), findings, isLog)] },
  };
  return new uPlot(options, uPlot.join(strokes.map(({ x, y }) => [x, y])), frame);
}

/** A canvas drops a line that ends very far outside it, so such an end is brought nearer. */
function withinReach(value, [low, high], isLog) {
  const reach = 50 * (high - low);
  return isLog ? value : Math.min(Math.max(value, low - reach), high + reach);
}

function seriesOf({ x, y, isRaw, isFaded, line }, lineCount) {
  const shade = isRaw ? colour("raw") : colour(line.hue) + (isFaded ? colour("faded-alpha") : "");
  const hasDots = x.length <= MAX_DOTS && line.strokes.length === 1 && lineCount <= MAX_DOTTED_LINES;
  // A line does not show a point that has no neighbour.
  const dots = new Set(
    x.filter((_, at) => y[at] != null && (hasDots || (y[at - 1] == null && y[at + 1] == null))),
  );
  return {
    stroke: shade,
    width: isRaw || isFaded ? 1 : 1.75,
    dash: line.isDashed ? [5 * uPlot.pxRatio, 3 * uPlot.pxRatio] : [],
    points: {
      show: false,
      filter: ({ data: [steps] }) => [...steps.keys()].filter((index) => dots.has(steps[index])),
      size: 4,
      fill: shade,
    },
  };
}
