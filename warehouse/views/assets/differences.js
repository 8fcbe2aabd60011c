// The table of the settings in which the compared runs differ.

const comparableOf = ({ run }) => detailOf(run).comparable;
const kindsOf = (member) => comparableOf(member).kinds.map((place) => archive.setting_kinds[place]);

/** Each setting, with a row for each of the `members` that has it, and those that lack it. */
function gatherSettings(members) {
  const rows = members.flatMap((member) =>
    comparableOf(member).settings.map(([name, text, level, kind]) => ({
      ...archive.setting_kinds[kind],
      ...{ member, name, text, level },
    })),
  );
  return [...groupedBy(rows, (row) => row.name)].map(([name, rows]) => ({
    name,
    rows,
    values: [...groupedBy(rows, (row) => row.level).values()],
    lacking: members.filter((member) => !rows.some((row) => row.member === member)),
  }));
}

/** A run without the kind of file that gives a setting is unknown, and differs in nothing. */
const couldGive = (member, { source, was_chosen }) =>
  was_chosen || kindsOf(member).some((kind) => kind.source === source);

const hasArguments = (member) => kindsOf(member).some((kind) => kind.gives_arguments);
const isCutShort = (member) => comparableOf(member).is_cut_short;

/** The settings that differ and matter, by the rule of the model staging.differing_settings. */
function differingSettings(members) {
  const settings = gatherSettings(members);
  const allHaveArguments = members.every(hasArguments);
  // Such as the model, from which the details of its config follow.
  const changed = settings.filter(({ values }) => values.length > 1).map(({ rows }) => rows[0].decides);
  return settings.filter(({ rows, values }) => {
    const isAlways = (flag) => rows.every((row) => row[flag]);
    const runsThatCouldGive = (row) => members.filter((member) => couldGive(member, row)).length;
    const isUnsetInSome =
      !members.some(isCutShort) && rows.some((row) => runsThatCouldGive(row) > rows.length);
    const matters =
      !isAlways("is_inert") &&
      !isAlways("is_switched_off") &&
      !(isAlways("is_stand_in") && allHaveArguments) &&
      !(isAlways("follows") && changed.includes(rows[0].follows));
    return (values.length > 1 || isUnsetInSome) && matters;
  });
}

function settingRow({ name, rows, values, lacking }) {
  const line = (text, members) => h("div.level", text, h("span.chips", members.map(numberChip)));
  const inOrder = values
    .map((alike) => ({ text: alike[0].text, members: alike.map((row) => row.member) }))
    .sort((a, b) => a.text - b.text || ascending(a.text, b.text));
  const texts = settingValues(inOrder.map(({ text }) => text));
  const isUnset = (member) => !isCutShort(member) && rows.some((row) => couldGive(member, row));
  const absences = groupedBy(lacking, (member) => (isUnset(member) ? "unset" : "not recorded"));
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
      [...absences].map(([absence, members]) => line(muted(absence), members)),
    ),
  );
}

function differencesCard(members) {
  const differing = differingSettings(members);
  const body = h("tbody");
  const note = (text, concerned) =>
    concerned.length > 0 && h("div.level.hint.muted", text, h("span.chips", concerned.map(numberChip)));
  return h(
    "section.card.settings",
    h("h2", "Settings that differ ", muted(whole(differing.length))),
    differing.length
      ? [h("table.differences", body), paged(body, differing, settingRow, 12)]
      : h("p.muted", "None of those recorded that could affect the result."),
    note(
      "No training arguments were saved by",
      members.filter((member) => !hasArguments(member)),
    ),
    note("The page holds only some settings of", members.filter(isCutShort)),
  );
}
