// Handing a chart's lines to uPlot.

/** `lines` are as `makeChart` takes them, each with its `strokes`. */
function drawPlot(frame, lines, findings, { shown, isLog, singledOut }) {
  const isInFront = (line) => !singledOut || line.number === singledOut;
  const strokes = lines.flatMap((line) =>
    line.strokes.map((stroke) => ({
      ...stroke,
      y: stroke.y.map((value) => (fitsScale(value, isLog) ? value : null)),
      isFaint: stroke.isFaint || !isInFront(line),
      line,
    })),
  );
  const bests = lines
    .map((line) => line.curve.best)
    .filter((best) => best?.[0] >= shown[0] && best[0] <= shown[1]);
  const values = [
    ...strokes.flatMap((stroke) => valuesInView(stroke, shown)),
    ...bests.map(([, value]) => value),
  ];
  const scaled = values.filter((value) => fitsScale(value, isLog));
  const range = valueRange(scaled, isLog);
  const ticks = scaled.length ? valueTicks(range, isLog, 7) : [];
  const labels = tickLabels(ticks);

  const axis = { stroke: colour("muted"), font: font(11), ticks: { show: false } };
  const options = {
    width: frame.clientWidth,
    height: frame.clientHeight,
    padding: [12, 24, 0, 0],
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

/** Those in view, and the nearest on each side, to which the line runs on. */
function valuesInView({ x, y }, [first, last]) {
  return y.filter((_, index) => (x[index + 1] ?? x[index]) >= first && (x[index - 1] ?? x[index]) <= last);
}

function seriesOf({ x, y, isFaint, line }, lineCount) {
  const shade = colour(line.hue) + (isFaint ? "44" : "");
  const hasDots = x.length <= MAX_DOTS && line.strokes.length === 1 && lineCount <= MAX_NAMED_LINES;
  // A line does not show a point that has no neighbour.
  const dots = new Set(
    x.filter((_, at) => y[at] != null && (hasDots || (y[at - 1] == null && y[at + 1] == null))),
  );
  return {
    stroke: shade,
    width: isFaint ? 1 : 1.75,
    dash: line.isDashed ? [5 * uPlot.pxRatio, 3 * uPlot.pxRatio] : [],
    points: {
      show: false,
      filter: ({ data: [steps] }) => [...steps.keys()].filter((index) => dots.has(steps[index])),
      size: 4,
      fill: shade,
    },
  };
}
