// The ends and the ticks of an axis.

// uPlot's own steps between ticks end at 1e32, and a diverged loss does not.
const INCREMENTS = Array.from({ length: 302 }, (_, index) => index - 150).flatMap((power) =>
  [1, 2, 5].map((lead) => Number(`${lead}e${power}`)),
);

/** Past these sizes the ends of an axis are no longer finite. */
const fitsScale = (value, isLog) =>
  typeof value === "number" && Math.abs(value) < 1e150 && (!isLog || value > 1e-150);

const lowest = (values) => values.reduce((low, value) => Math.min(low, value), Infinity);
const highest = (values) => values.reduce((high, value) => Math.max(high, value), -Infinity);
const median = (values) => [...values].sort((a, b) => a - b)[Math.floor(values.length / 2)];

/** The ends of an axis, apart even where every value is the same. */
function valueRange(values, isLog) {
  if (!values.length) return isLog ? [1, 10] : [0, 1];
  const [low, high] = [lowest(values), highest(values)];
  if (isLog) {
    const room = Math.max((high / low) ** 0.06, 1.02);
    return [low / room, high * room];
  }
  const isFlat = high - low <= Math.abs(high) * 1e-9;
  const room = (isFlat ? Math.abs(high) * 0.1 : Math.max((high - low) * 0.07, Math.abs(high) * 1e-4)) || 1;
  return [low - room, high + room];
}

function linearTicks(low, high, most) {
  const gap = INCREMENTS.find((gap) => gap >= (high - low) / (most - 1));
  const first = Math.ceil(low / gap);
  return Array.from({ length: most }, (_, index) => (first + index) * gap).filter((tick) => tick <= high);
}

function logTicks(low, high, most) {
  const first = Math.floor(Math.log10(low));
  const decades = Math.ceil(Math.log10(high)) - first + 1;
  const leads = high / low < 300 ? [1, 2, 5] : [1];
  const ticks = Array.from({ length: decades }, (_, index) => first + index)
    .flatMap((power) => leads.map((lead) => Number(`${lead}e${power}`)))
    .filter((tick) => tick >= low && tick <= high);
  if (ticks.length < 2) return linearTicks(low, high, most);
  return ticks.filter((_, index) => index % Math.ceil(ticks.length / most) === 0);
}

const valueTicks = ([low, high], isLog, most) => (isLog ? logTicks : linearTicks)(low, high, most);

function tickLabels(ticks) {
  const digits = digitsToTell(ticks);
  return ticks.map((tick) => brief(tick, digits));
}
