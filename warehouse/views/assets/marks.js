// What is drawn over a chart's lines: findings, non-finite values, bests, finals and run numbers.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const font = (size, weight = 400) => `${weight} ${size}px ${getComputedStyle(document.body).fontFamily}`;

/** `lines` are as `makeChart` takes them, each with its `strokes`. */
function drawMarks(plot, lines, findings, isLog) {
  const { ctx, bbox } = plot;
  const unit = uPlot.pxRatio;
  const shows = (step) => step >= plot.scales.x.min && step <= plot.scales.x.max;
  const hasPlace = (point) => point && shows(point[0]) && fitsScale(point[1], isLog);
  const across = (step) => plot.valToPos(step, "x", true);
  const pixelOf = ([step, value]) => [across(step), plot.valToPos(value, "y", true)];
  const path = (...points) => {
    ctx.beginPath();
    points.forEach((point) => ctx.lineTo(...point));
  };
  const paint = (fill, stroke, width) => {
    Object.assign(ctx, { fillStyle: fill, strokeStyle: stroke, lineWidth: width * unit });
    ctx.fill();
    ctx.stroke();
  };

  function drawFinding(finding) {
    const x = across(finding.first_step);
    ctx.setLineDash([4 * unit, 4 * unit]);
    path([x, bbox.top], [x, bbox.top + bbox.height]);
    paint("transparent", colour(finding.severity), 1);
    ctx.setLineDash([]);
  }

  function drawCrosses({ curve, hue }) {
    const reach = 3 * unit;
    for (const step of curve.x.filter((step, index) => curve.y[index] == null && shows(step))) {
      for (const lean of [-reach, reach]) {
        path([across(step) - lean, bbox.top - reach], [across(step) + lean, bbox.top + reach]);
        paint("transparent", colour(lines.length > 1 ? hue : "failed"), 1.5);
      }
    }
  }

  function drawFinal(line) {
    ctx.beginPath();
    ctx.arc(...pixelOf(line.final), 7 * unit, 0, 2 * Math.PI);
    paint("transparent", colour("ink"), 1.5);
  }

  function drawBest(line) {
    const [x, y] = pixelOf(line.curve.best);
    const reach = (line.number ? 5.5 : 6.5) * unit;
    path([x - reach, y], [x, y - reach], [x + reach, y], [x, y + reach]);
    ctx.closePath();
    paint(colour(line.number ? line.hue : "ok"), colour("card"), 1.25);
  }

  // A number goes just past the end of its line, or a little aside if another is there already.
  const numbered = [];
  function drawNumber(line) {
    const [{ x: steps, y: values }] = line.strokes;
    const last = values.findLastIndex((value, index) => hasPlace([steps[index], value]));
    if (last < 0) return;
    const [x, end] = pixelOf([steps[last], values[last]]);
    const isFree = (y) =>
      numbered.every(([left, top]) => Math.abs(left - x) > 16 * unit || Math.abs(top - y) > 10 * unit);
    const y = [0, 4, -4, 8, -8, 12, -12].map((shift) => end + shift * unit).find(isFree);
    if (y == null) return;
    numbered.push([x, y]);
    Object.assign(ctx, { font: font(11 * unit, 700), textAlign: "left", textBaseline: "middle" });
    Object.assign(ctx, { fillStyle: colour(line.hue), strokeStyle: colour("card"), lineWidth: 3 * unit });
    ctx.strokeText(line.number, x + 7 * unit, y);
    ctx.fillText(line.number, x + 7 * unit, y);
  }

  ctx.save();
  ctx.setLineDash([]);
  ctx.lineJoin = "round";
  findings.filter((finding) => shows(finding.first_step)).forEach(drawFinding);
  lines.forEach(drawCrosses);
  lines.filter((line) => hasPlace(line.final)).forEach(drawFinal);
  lines.filter((line) => hasPlace(line.curve.best)).forEach(drawBest);
  lines.filter((line) => line.number).forEach(drawNumber);
  ctx.restore();
}
