// The runs that the reader has ticked, to compare them.

const selectedIds = () => [...new Set(place.select.split(","))].filter(Boolean);
const selectionOf = (runs) => runs.map((run) => run.run_id).join(",");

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

function showSelection() {
  const ids = selectedIds();
  const count = runsOf(ids).length;
  for (const box of document.querySelectorAll(".select input")) box.checked = ids.includes(box.value);
  byId("selection").hidden = count === 0 || place.view === "compare";
  byId("selected").textContent = `${counted(count, "run")} selected`;
}

function startSelection() {
  const clear = () => {
    adjust({ select: "" });
    byId("tabs").querySelector("[aria-current]").focus({ preventScroll: true });
  };
  byId("selection").append(
    h("button.quiet", { onclick: clear }, "Clear"),
    styled(link(viewOf("compare"), "Compare"), "button"),
  );
}
