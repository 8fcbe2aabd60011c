// The runs that the reader has ticked, to compare them.

const idsIn = (list) => [...new Set(list.split(","))].filter(Boolean);
const idList = (runs) => runs.map((run) => run.run_id).join(",");
const selectedIds = () => idsIn(place.select);

/** The comparison takes the ticks with it, so that none is left over for the next one. */
const comparisonOfSelection = () => viewOf("compare", { compare: place.select, select: "" });

const SELECT_COLUMN = {
  title: "",
  style: ".select",
  cell(run) {
    const onchange = ({ target }) => {
      const others = selectedIds().filter((id) => id !== run.run_id);
      adjust({ select: [...others, ...(target.checked ? [run.run_id] : [])].join(",") });
    };
    const checked = selectedIds().includes(run.run_id);
    const ariaLabel = `Select ${run.run_name}`;
    return h("label", h("input", { type: "checkbox", value: run.run_id, ariaLabel, checked, onchange }));
  },
};

function selectedChip(run, runs, prefix) {
  const onclick = () => {
    adjust({ select: idList(runs.filter((other) => other !== run)) });
    (byId("selected-runs").firstChild ?? currentTab()).focus({ preventScroll: true });
  };
  const ariaLabel = `Unselect ${run.run_name}`;
  return h(
    "button.chip",
    { ariaLabel, title: ariaLabel, onclick },
    `${run.run_name.slice(prefix.length)}\u00a0✕`,
  );
}

function showSelection() {
  const ids = selectedIds();
  const runs = runsOf(ids);
  const prefix = sharedPrefix(runs.map((run) => run.run_name));
  for (const box of document.querySelectorAll(".select input")) box.checked = ids.includes(box.value);
  byId("selection").hidden = runs.length === 0 || place.view === "compare";
  byId("selected").textContent = `${counted(runs.length, "run")} selected`;
  fill(
    byId("selected-runs"),
    runs.map((run) => selectedChip(run, runs, prefix)),
  );
}

function startSelection() {
  const clear = () => {
    adjust({ select: "" });
    currentTab().focus({ preventScroll: true });
  };
  byId("selection").append(
    h("button.quiet", { onclick: clear }, "Clear"),
    styled(link(comparisonOfSelection, "Compare"), "button"),
  );
}
