// The strokes that draw a curve. A stroke has lists `x` and `y`, and a null breaks it.

const strokeOf = (pairs) => ({ x: pairs.map(([x]) => x), y: pairs.map(([, y]) => y) });

/** One run's curve: the trend that the models judge it by, over the values that were logged. */
function judgedStrokes(curve) {
  const logged = { x: curve.x, y: curve.y };
  return curve.trend.length ? [{ ...logged, isFaint: true }, strokeOf(curve.trend)] : [logged];
}

/** A compared curve, as the centred mean over `width` steps. Evals stay as they were logged. */
function smoothedStrokes(curve, width) {
  if (!width || !curve.is_train) return [{ x: curve.x, y: curve.y }];
  // Thinning keeps the extremes, whose mean is not the curve's. Such a curve brings means of its own.
  const { x, y } = curve.means.length ? strokeOf(curve.means) : curve;
  const meanAround = (step) => {
    const near = y.filter((value, index) => value != null && Math.abs(x[index] - step) <= width / 2);
    return near.reduce((mean, value) => mean + value / near.length, 0);
  };
  return [{ x, y: y.map((value, index) => (value == null ? null : meanAround(x[index]))) }];
}

/** What a stroke shows at a step: its point, the line between two points, or nothing. */
function readStroke({ x, y }, step) {
  const at = x.lastIndexOf(step);
  if (at >= 0) return y[at] == null ? "not finite" : brief(y[at], 5);
  const after = x.findIndex((other) => other > step);
  if (after < 1 || y[after - 1] == null || y[after] == null) return UNKNOWN;
  const share = (step - x[after - 1]) / (x[after] - x[after - 1]);
  return `≈${brief((1 - share) * y[after - 1] + share * y[after])}`;
}
