// The small curve in a row.

/** Nothing where the run did not log `key`: the curve of another metric would pass for this one. */
function sparkline(run, key) {
  const curve = curveOf(run, key);
  if (!curve) return null;
  const all = curve.trend.length > 3 ? curve.trend : curve.x.map((x, index) => [x, curve.y[index]]);
  const points = all.filter(([, y]) => y != null);
  if (points.length < 2) return null;
  // A line that ends early because its values turned to NaN must not look healthy.
  const endsNotFinite = curve.y.at(-1) == null;
  const across = sparkScale([...points.map(([x]) => x), ...(endsNotFinite ? [curve.x.at(-1)] : [])], 0);
  const up = sparkScale(
    points.map(([, y]) => y),
    0.1,
  );
  return svg(
    "svg",
    { class: "spark", viewBox: "-2 -2 84 24", "aria-hidden": true },
    svg("title", {}, key),
    svg("polyline", { points: points.map(([x, y]) => [80 * across(x), 20 - 20 * up(y)]).join(" ") }),
    endsNotFinite && svg("path", { d: "M74 0l6 6m0 -6l-6 6" }),
  );
}

/** From values to shares of the picture. Those that move by less than `leastSpan` of their size look flat. */
function sparkScale(values, leastSpan) {
  // Halved, so that the distance between two huge numbers stays finite.
  const [low, high] = [lowest(values) / 2, highest(values) / 2];
  const span = Math.max(high - low, leastSpan * Math.abs(high)) || 1;
  return (value) => 0.5 + (value / 2 - low / 2 - high / 2) / span;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}
