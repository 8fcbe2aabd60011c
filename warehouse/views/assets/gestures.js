// Reading and zooming a chart with a mouse, a finger or the keyboard.

// A press that moves less than this many pixels is a tap.
const LEAST_DRAG = 8;

/** `chart` is as `makeChart` gives it, and `group` holds the zoom that it shares with others. */
function followPointer(frame, chart, group) {
  let pressedAt = null;
  // A new chart is under the pointer a moment before it is drawn.
  const canFollow = (event) => event.isPrimary && chart.isDrawn();
  const isDrag = (event) => pressedAt != null && Math.abs(event.clientX - pressedAt) >= LEAST_DRAG;
  const dragged = (event) => [pressedAt, event.clientX].sort((a, b) => a - b).map(chart.stepAt);
  const release = () => {
    pressedAt = null;
    chart.showDrag(null);
  };

  frame.onpointerdown = (event) => {
    if (event.button !== 0 || !canFollow(event)) return;
    pressedAt = event.clientX;
    // The drag then ends here, wherever the pointer is let go.
    frame.setPointerCapture(event.pointerId);
    chart.pointAt(chart.stepAt(event.clientX));
  };
  frame.onpointermove = (event) => {
    if (!canFollow(event)) return;
    chart.pointAt(chart.stepAt(event.clientX));
    chart.showDrag(isDrag(event) ? dragged(event) : null);
  };
  frame.onpointerup = (event) => {
    if (!canFollow(event)) return;
    if (isDrag(event)) group.zoomTo(...dragged(event));
    release();
  };
  frame.onpointercancel = release;
  // A finger leaves as it lifts, and the value that it tapped should stay to be read.
  frame.onpointerleave = (event) => void (event.pointerType === "touch" || chart.pointAt(null));
  frame.ondblclick = () => group.showAllSteps();
}

function followKeys(frame, chart, group) {
  const zoomIn = () => group.zoomBy(0.5, chart.pointedStep());
  const actions = new Map([
    ["+", zoomIn],
    ["=", zoomIn],
    ["-", () => group.zoomBy(2, chart.pointedStep())],
    ["0", () => group.showAllSteps()],
    ["ArrowLeft", () => chart.pointBeside(-1)],
    ["ArrowRight", () => chart.pointBeside(1)],
  ]);
  frame.onkeydown = (event) => {
    const isBrowserShortcut = event.ctrlKey || event.metaKey || event.altKey;
    if (isBrowserShortcut || !actions.has(event.key)) return;
    event.preventDefault();
    actions.get(event.key)();
  };
  frame.onblur = () => chart.pointAt(null);
}
