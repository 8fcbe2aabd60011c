// The list of all projects or of all sweeps, which can be searched and sorted.

const countHeading = (title, listed, total = listed) =>
  h("h2", `${title} `, muted(listed < total ? `${whole(listed)} of ${whole(total)}` : whole(total)));

/** `textsOf` gives the texts of a row that are searched, its name first. The rows with most runs lead. */
function listCard({ noun, title, rows, total, columns, sorts, textsOf, style = "" }) {
  const chosen = () => sortNamed(place.order, sorts, "-runs");
  const [count, headings, body, more] = [h("div", { ariaLive: "polite" }), h("tr"), h("tbody"), h("div")];
  const [menu, note] = [h("select.sort-menu", { ariaLabel: "Sort" }), h("p.hint.muted")];
  const search = h("input", {
    type: "search",
    ariaLabel: `Search ${noun}s`,
    placeholder: "Search by name, glob or metric",
    oninput: () => adjust({ find: search.value }),
  });
  const fits = (row, term) =>
    isGlob(term)
      ? globPattern(term).test(textsOf(row)[0])
      : textsOf(row).join(" ").toLowerCase().includes(term);
  sortControls("order", chosen, columns, headings, menu);
  const card = h(
    "section.card",
    h("div.toolbar", count, search, menu),
    note,
    h("div.scroll", h(`table${style}`, h("thead", headings), body)),
    more,
  );
  return following(["find", "order"], card, () => {
    const terms = termsOf(place.find);
    const found = rows.filter((row) => terms.every((term) => fits(row, term)));
    const inOrder = sorted(found, chosen(), (row) => textsOf(row)[0]);
    showSearch(search, place.find);
    showSortNote(note, chosen(), found);
    fill(count, countHeading(title, found.length, total));
    fill(
      more,
      paged(body, inOrder, (row) => tableRow(columns, row), 250),
      !found.length && h("p.empty", `No ${noun} matches this search.`),
    );
  });
}
