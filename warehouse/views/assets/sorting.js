// Sorting a table, and the headings and the menu that choose how.

const collator = new Intl.Collator("en", { numeric: true });

/** The collator reads 0.001 and 0.01 as 0.1, so each fraction is padded to one length first. */
const withEvenFractions = (text) =>
  text.replace(/(\d\.)(\d+)/g, (_, head, digits) => head + digits.padEnd(20, "0"));

const ascending = (a, b) =>
  typeof a === "string" ? collator.compare(withEvenFractions(a), withEvenFractions(b)) : (a > b) - (a < b);

/** A sort has a `key` of a row. It may keep together the rows that are alike by `within`. */
const largestFirst = (key) => ({ key, startsReversed: true });

/** The address names a sort as gap, or as -gap for the reverse. `usual` stands in for an unknown one. */
function sortNamed(text, sorts, usual) {
  const name = text.replace(/^-/, "");
  if (!Object.hasOwn(sorts, name)) return sortNamed(usual, sorts);
  return { ...sorts[name], sorts, name, text, isReversed: name !== text };
}

function sorted(rows, { key, within = () => "", isReversed }, nameOf) {
  return [...rows].sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    // What is unknown goes last, whichever way the column is sorted.
    const order =
      a == null || b == null
        ? (a == null) - (b == null)
        : ascending(within(first), within(second)) || ascending(a, b) * (isReversed ? -1 : 1);
    return order || ascending(nameOf(first), nameOf(second));
  });
}

/**
 * Fills a table's row of headings, and the menu by which a phone sorts, since it hides most columns.
 * Both set `part` of the address, which `chosen` reads.
 */
function sortControls(part, chosen, columns, headings, menu) {
  const heading = ({ title, sort, style }) => {
    const onclick = () => {
      const { name, isReversed, sorts } = chosen();
      const reverses = name === sort ? !isReversed : sorts[sort].startsReversed;
      adjust({ [part]: reverses ? `-${sort}` : sort });
    };
    return h(`th${style}`, sort ? h("button", { onclick }, title) : title);
  };
  const options = columns
    .filter((column) => column.sort)
    .map(({ title, sort }) => [
      h("option", { value: sort }, `By ${title.toLowerCase()} ▴`),
      h("option", { value: `-${sort}` }, `By ${title.toLowerCase()} ▾`),
    ]);
  fill(menu, options).onchange = () => adjust({ [part]: menu.value });
  following([part], fill(headings, columns.map(heading)), () => {
    const { name, text, isReversed } = chosen();
    menu.value = text;
    columns.forEach(({ sort }, index) => {
      headings.children[index].ariaSort = sort !== name ? null : isReversed ? "descending" : "ascending";
    });
  });
}

/** Says how a sort that keeps each metric together orders its rows. */
function showSortNote(note, { within, isReversed }, rows) {
  note.hidden = !within || !rows.length;
  note.textContent = `${isReversed ? "Worst" : "Best"} first, within each metric.`;
}
