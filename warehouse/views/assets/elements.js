// Building elements. Text reaches the page only as text nodes, so no name can become markup.

const byId = (id) => document.getElementById(id);
const isShown = (child) => child != null && child !== false && child !== "";

/** h("td.number", {title: "..."}, "text", child). Null, false and "" are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

/** Replaces what the element holds. */
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

const badge = (verdict) => h(`span.badge.${verdict}`, verdict);
const muted = (...children) => h("span.muted", children);
const tile = (label, figure, note, tone = "plain") =>
  h("div.card.tile", h("span", label), h(`b.${tone}`, figure), muted(note));

/** The parts that are there, with dots between. */
const dotted = (...parts) =>
  parts
    .filter(isShown)
    .flatMap((part) => [" · ", part])
    .slice(1);

/** A column has a `title`, a `cell` that gives a row's content, and maybe a `style` such as ".number". */
function tableRow(columns, row) {
  const cells = columns.map((column) => {
    const cell = h(`td${column.style ?? ""}`, column.cell(row));
    // On a phone, a stacked table shows this in the place of its headings.
    cell.dataset.title = column.title;
    return cell;
  });
  return h("tr", cells);
}

/** A table that shows its first rows, and a button for more. */
function table(columns, rows, { style = "", first = 50 } = {}) {
  const body = h("tbody");
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((column) => h(`th${column.style ?? ""}`, column.title)),
    ),
  );
  const more = paged(body, rows, (row) => tableRow(columns, row), first);
  return [h("div.scroll", h(`table${style}`, head, body)), more];
}

/** Fills `list` with the first items, and gives the button that adds more. */
function paged(list, items, render, first, next = 250) {
  const button = h("button.more");
  const add = (count) => {
    const shown = list.children.length;
    const added = items.slice(shown, shown + count).map(render);
    list.append(...added);
    const left = items.length - list.children.length;
    button.hidden = left <= 0;
    button.textContent = `Show ${Math.min(left, next)} more`;
    return added;
  };
  button.onclick = () => {
    // The button moves down or vanishes, so the keyboard goes on from the first new item.
    const [item] = add(next);
    (item.querySelector("a, [tabindex]") ?? Object.assign(item, { tabIndex: -1 })).focus();
  };
  list.replaceChildren();
  add(first);
  return button;
}
