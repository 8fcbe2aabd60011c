// Drawing curves: a chart with uPlot, and the sparkline in a row.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

/** The first of `keys` that the run logged, or else its primary metric. */
function sparkline(run, keys = []) {
  const curves = detailOf(run)?.curves ?? [];
  const curve = [...keys, run.primary_metric]
    .map((key) => curves.find((curve) => curve.key === key))
    .find(Boolean);
  if (!curve) return null;
  const all = curve.trend.length > 3 ? curve.trend : curve.y.map((y, index) => [index, y]);
  const points = all.filter(([, y]) => y != null).map(([index, y]) => [curve.x[index], y]);
  if (points.length < 2) return null;
  const [across, up] = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis] / 2);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    // A series that hardly moves must look flat.
    const span = Math.max(high - low, axis * Math.abs(high) * 0.1) || 1;
    return (value) => 0.5 + (value / 2 - low / 2 - high / 2) / span;
  });
  const [svg, line] = ["svg", "polyline"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("class", "spark");
  svg.setAttribute("viewBox", "-2 -2 84 24");
  svg.setAttribute("aria-hidden", "true");
  line.setAttribute("points", points.map(([x, y]) => [80 * across(x), 20 - 20 * up(y)]).join(" "));
  svg.append(line);
  return svg;
}

/** The ends of an axis, apart even where every value is the same. */
function valueRange(low, high, log) {
  if (low == null) return log ? [1, 10] : [0, 1];
  if (log) {
    const room = Math.max((high / low) ** 0.06, 1.02);
    return [low / room, high * room];
  }
  const room = Math.max((high - low) * 0.07, Math.abs(high) * 1e-4) || 1;
  return [low - room, high + room];
}

function logTicks(low, high) {
  const first = Math.floor(Math.log10(low));
  const decades = Math.ceil(Math.log10(high)) - first + 1;
  const leads = high / low < 300 ? [1, 2, 5] : [1];
  const ticks = Array.from({ length: decades }, (_, index) => first + index)
    .flatMap((power) => leads.map((lead) => Number(`${lead}e${power}`)))
    .filter((tick) => tick >= low && tick <= high);
  if (ticks.length < 2) return [0.1, 0.5, 0.9].map((at) => +(low * (high / low) ** at).toPrecision(3));
  return ticks.filter((_, index) => index % Math.ceil(ticks.length / 6) === 0);
}

function tickLabels(ticks) {
  for (let digits = 4; ; digits++) {
    const labels = ticks.map((tick) => brief(tick, digits));
    if (new Set(labels).size === labels.length || digits > 8) return labels;
  }
}

/** The best as a diamond, non-finite values as crosses along the top, findings as dashed lines. */
function drawMarks(chart, curve, findings, log) {
  const { ctx, bbox } = chart;
  const unit = uPlot.pxRatio;
  const shows = (step) => step >= chart.scales.x.min && step <= chart.scales.x.max;
  const across = (step) => chart.valToPos(step, "x", true);
  const path = (...points) => {
    ctx.beginPath();
    points.forEach((point) => ctx.lineTo(...point));
  };
  ctx.save();
  ctx.lineWidth = unit;
  ctx.setLineDash([4 * unit, 4 * unit]);
  for (const finding of findings.filter((finding) => shows(finding.first_step))) {
    const x = across(finding.first_step);
    ctx.strokeStyle = colour(`--${finding.severity}`);
    path([x, bbox.top], [x, bbox.top + bbox.height]);
    ctx.stroke();
  }
  ctx.setLineDash([]);
  ctx.lineWidth = 1.5 * unit;
  ctx.strokeStyle = colour("--failed");
  for (const step of curve.x.filter((step, index) => curve.y[index] == null && shows(step))) {
    for (const lean of [-3 * unit, 3 * unit]) {
      path([across(step) - lean, bbox.top - 3 * unit], [across(step) + lean, bbox.top + 3 * unit]);
      ctx.stroke();
    }
  }
  if (curve.best && shows(curve.best[0]) && (!log || curve.best[1] > 0)) {
    const [x, y, r] = [across(curve.best[0]), chart.valToPos(curve.best[1], "y", true), 7 * unit];
    path([x - r, y], [x, y - r], [x + r, y], [x, y + r]);
    ctx.closePath();
    ctx.fillStyle = colour("--ok");
    ctx.strokeStyle = colour("--card");
    ctx.fill();
    ctx.stroke();
  }
  ctx.restore();
}

/** Draws into `figure`, which must be laid out already, and gives the chart. */
function drawCurve(figure, curve, steps, findings, wantsLog) {
  // Past these sizes the ends of an axis are no longer finite.
  const fits = (y) => Math.abs(y) < 1e150 && (!wantsLog || y > 1e-150);
  const values = curve.y.map((y) => (y != null && fits(y) ? y : null));
  const trend = curve.y.map(() => null);
  curve.trend.forEach(([index, y]) => (trend[index] = fits(y) ? y : null));
  const offScale = values.filter((y, index) => y == null && curve.y[index] != null).length;

  const notes = [
    curve.best && `${curve.trend.length ? "smoothed best" : "best"} ${brief(curve.best[1])} at ${whole(curve.best[0])}`,
    curve.non_finite && `${whole(curve.non_finite)} not finite`,
    offScale && "some values are off this scale",
    curve.x.length < curve.logged && `thinned from ${whole(curve.logged)}`,
  ];
  const resting = notes.filter(Boolean).join(" · ");
  const readout = h("span.muted", resting);
  figure.replaceChildren(h("figcaption", h("b", curve.key), readout));

  const axis = {
    stroke: colour("--muted"),
    font: `11px ${getComputedStyle(figure).fontFamily}`,
    ticks: { show: false },
    grid: { stroke: colour("--line"), width: 1 },
  };
  const accent = colour("--accent");
  const smoothed = curve.trend.length > 0;
  const lone = (index) => values[index] != null && values[index - 1] == null && values[index + 1] == null;
  // Until it is zoomed, each of a run's charts spans the same steps.
  const isWhole = (low, high) => low >= high || (low === curve.x[0] && high === curve.x.at(-1));
  const options = {
    width: figure.clientWidth,
    height: 200,
    padding: [12, 22, 0, 0],
    pxAlign: false,
    legend: { show: false },
    cursor: { y: false },
    scales: {
      x: { time: false, range: (_, low, high) => (isWhole(low, high) ? steps : [low, high]) },
      y: { distr: wantsLog ? 3 : 1, range: (_, low, high) => valueRange(low, high, wantsLog) },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 64,
        grid: { show: false },
        values: (_, ticks) => ticks.map((tick) => (Number.isInteger(tick) ? whole(tick) : "")),
      },
      {
        ...axis,
        size: (_, labels) => 14 + 6.5 * Math.max(4, ...(labels ?? []).map((label) => label.length)),
        values: (_, ticks) => (values.some((y) => y != null) ? tickLabels(ticks) : []),
        ...(wantsLog && {
          splits: (_chart, _axis, low, high) => logTicks(low, high),
          filter: (_, ticks) => ticks,
        }),
        ...(!wantsLog && { incrs: INCREMENTS, splits: linearTicks }),
      },
    ],
    series: [
      {},
      {
        stroke: smoothed ? `${accent}55` : accent,
        width: smoothed ? 1 : 1.75,
        points: {
          show: !smoothed && values.length <= 40,
          filter: (_chart, _series, shown) => (shown ? null : [...values.keys()].filter(lone)),
          size: 4,
          fill: accent,
        },
      },
      { stroke: accent, width: 2, spanGaps: true, points: { show: false } },
    ],
    hooks: {
      draw: [(chart) => drawMarks(chart, curve, findings, wantsLog)],
      setCursor: [
        ({ cursor: { idx } }) => {
          const value = curve.y[idx] == null ? "not finite" : brief(curve.y[idx], 6);
          readout.textContent = idx == null ? resting : `step ${whole(curve.x[idx])}: ${value}`;
        },
      ],
    },
  };
  return new uPlot(options, [curve.x, values, trend], figure);
}

// uPlot's own steps between ticks end at 1e32, and a diverged loss does not.
const INCREMENTS = Array.from({ length: 302 }, (_, index) => index - 150).flatMap((power) =>
  [1, 2, 5].map((lead) => Number(`${lead}e${power}`)),
);

function linearTicks(_chart, _axis, low, high) {
  const gap = INCREMENTS.find((gap) => gap >= (high - low) / 5);
  const first = Math.ceil(low / gap);
  return Array.from({ length: 6 }, (_, index) => (first + index) * gap).filter((tick) => tick <= high);
}
