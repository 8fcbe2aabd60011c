// The table of the settings in which the compared runs differ.

/** Each setting, with the `members` that have each of its values, and those that lack it. */
function gatherSettings(members) {
  const settings = new Map();
  for (const member of members) {
    for (const [name, text, level, isLabel] of detailOf(member.run).comparable) {
      if (!settings.has(name))
        settings.set(name, { name, isLabel, values: new Map(), lacking: new Set(members) });
      const { values, lacking } = settings.get(name);
      if (!values.has(level)) values.set(level, { text, members: [] });
      values.get(level).members.push(member);
      lacking.delete(member);
    }
  }
  // What the state file shows only stands in for an argument that some run did not save.
  for (const [standIn, argument] of Object.entries(archive.stands_in_for)) {
    if (settings.get(argument)?.lacking.size === 0) settings.delete(standIn);
  }
  return [...settings.values()];
}

function settingRow({ name, values, lacking }) {
  const line = (text, members) => h("div.level", text, h("span.chips", members.map(numberChip)));
  const inOrder = [...values.values()].sort((a, b) => a.text - b.text || ascending(a.text, b.text));
  const texts = settingValues(inOrder.map(({ text }) => text));
  return h(
    "tr",
    h(
      "th",
      { scope: "row" },
      name.split(/(?<=[_.])/).map((part) => [part, h("wbr")]),
    ),
    h(
      "td",
      inOrder.map(({ text, members }, index) => line(h("span", { title: text }, texts[index]), members)),
      lacking.size > 0 && line(muted("not recorded"), [...lacking]),
    ),
  );
}

function differencesCard(members) {
  const settings = gatherSettings(members);
  const differs = ({ values, lacking, isLabel }) => values.size > 1 || (isLabel && lacking.size > 0);
  const differing = settings.filter(differs);
  // Where one run saved no arguments, the hundred of another would drown the real differences.
  const partlyKnown = settings.filter((setting) => !differs(setting) && setting.lacking.size > 0);
  const list = (rows) => {
    const body = h("tbody");
    return [h("table.differences", body), paged(body, rows, settingRow, 12)];
  };
  return h(
    "section.card.settings",
    h("h2", "Settings that differ ", muted(whole(differing.length))),
    differing.length ? list(differing) : h("p.muted", "None of those recorded that could affect the result."),
    partlyKnown.length > 0 &&
      h(
        "details",
        h("summary", `${whole(partlyKnown.length)} recorded by only some runs`),
        list(partlyKnown),
      ),
  );
}
