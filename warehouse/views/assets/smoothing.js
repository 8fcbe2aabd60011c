// The strokes that draw a curve. A stroke has lists `x` and `y`, and a null breaks it.

const strokeOf = (pairs) => ({ x: pairs.map(([x]) => x), y: pairs.map(([, y]) => y) });

const MAX_SMOOTHING_PERCENT = 20;

/** One run's curve: the trend that the models judge it by, over the values that were logged. */
function judgedStrokes(curve) {
  const logged = { x: curve.x, y: curve.y };
  return curve.trend.length ? [{ ...logged, isRaw: true }, strokeOf(curve.trend)] : [logged];
}

// Thinning keeps the extremes, whose mean is not the curve's. Such a curve brings means of its own.
const pointsToAverage = (curve) => (curve.means.length ? strokeOf(curve.means) : curve);

/**
 * How many steps a curve's moving average spans where `wanted` are asked for; 0 if it stays as logged.
 * A window too narrow to hold a point's neighbours would smooth nothing, so it is widened: a loss
 * logged every 500 steps gets at least 1,000. A short run beside a long one is not averaged away.
 */
function smoothingWidth(curve, wanted) {
  const { x } = pointsToAverage(curve);
  if (!wanted || !curve.is_train || x.length < 3) return 0;
  const usualGap = median(x.slice(1).map((step, index) => step - x[index]));
  const widest = Math.round((curve.x.at(-1) * MAX_SMOOTHING_PERCENT) / 100);
  return Math.max(Math.min(wanted, widest), 2 * usualGap);
}

/** A compared curve, as its centred mean. The stroke's `width` is the steps that the mean spans. */
function smoothedStrokes(curve, wanted) {
  const width = smoothingWidth(curve, wanted);
  if (!width) return [{ x: curve.x, y: curve.y }];
  const { x, y } = pointsToAverage(curve);
  const meanAround = (step) => {
    const near = y.filter((value, index) => value != null && Math.abs(x[index] - step) <= width / 2);
    return near.reduce((mean, value) => mean + value / near.length, 0);
  };
  return [{ x, y: y.map((value, index) => (value == null ? null : meanAround(x[index]))), width }];
}

/** The height of a stroke's line at a step between two of its points, or null where it has no line. */
function valueBetween({ x, y }, step) {
  const after = x.findIndex((other) => other > step);
  if (after < 1 || y[after - 1] == null || y[after] == null) return null;
  const share = (step - x[after - 1]) / (x[after] - x[after - 1]);
  return (1 - share) * y[after - 1] + share * y[after];
}

/** What a stroke shows at a step: its point, the line between two points, or nothing. */
function readStroke(stroke, step) {
  const at = stroke.x.lastIndexOf(step);
  const value = at >= 0 ? stroke.y[at] : valueBetween(stroke, step);
  if (value == null) return at >= 0 ? "not finite" : UNKNOWN;
  if (stroke.width) return brief(value) + SMOOTHED;
  return at >= 0 ? brief(value, 6) : `≈${brief(value)}`;
}
