// A column's heading, and the menu that filters by its values and says how it is read.

function heading(column, glance, data, send, openMenu) {
  const sorted = data.sort === column.name
  const name = h("button.name.grow", {
    type: "button", title: `Sort by ${column.name}`, "data-key": `sort ${column.name}`,
    click: () => send({action: "sort", column: column.name}),
  }, h("span.cut", {}, column.name), sorted && icon(data.descending ? "down" : "up"))
  const cell = h("th", {scope: "col", "aria-sort": sorted && (data.descending ? "descending" : "ascending")})
  if (!column.type) {
    cell.className = "flags"
    cell.append(h(".row", {}, name), h(".facts.cut", {}, data.checked ? "rules failed" : "not checked yet"))
    return cell
  }
  const menu = iconButton("filter", `Filter and settings for ${column.name}`, () => openMenu(column, cell))
  menu.classList.toggle("on", data.filtered.includes(column.name))
  const most = Math.max(1, ...(glance?.bars ?? []).map(([, rows]) => rows))
  const bars = (glance?.bars ?? []).map(([label, rows]) =>
    h("span", {style: `height:${rows ? Math.max(8, (100 * rows) / most) : 0}%`, title: `${label}: ${count(rows)}`}))
  const trouble = column.undecided ? "undecided" : column.unreadable ? `${count(column.unreadable)} unreadable` : ""
  const figures = glance && `${brief(glance.blank)} blank · ${brief(glance.distinct)} distinct`
  cell.append(
    h(".row", {}, name, menu),
    h(".facts.cut.type", {}, column.type, trouble && [" · ", h("span.toned.warning", {}, trouble)]),
    h(".facts.cut.figures", {title: glance && `${count(glance.blank)} blank, ${count(glance.distinct)} distinct`}, figures ?? "…"),
    h(glance?.is_histogram ? ".bars" : ".bars.values", {}, bars))
  return cell
}

function brief(number) {
  return number < 1e5 ? count(number) : number.toLocaleString("en-US", {notation: "compact"})
}

function options(select, choices, chosen) {
  select.append(...Object.entries(choices).map(([value, label]) => h("option", {value}, label)))
  select.value = chosen
  return select
}

function filterSection(column, data, send) {
  const value = h("input.grow", {"aria-label": "Value", placeholder: "value"})
  const test = options(h("select", {"aria-label": "Test"}), data.tests, column.numeric ? "=" : "contains")
  test.addEventListener("change", () => (value.hidden = ["blank", "filled", "unreadable"].includes(test.value)))
  function submit(event) {
    event.preventDefault()
    send({action: "value", column: column.name, test: test.value, value: value.hidden ? "" : value.value})
  }
  return h("section", {}, h("h3.cut", {}, `Show rows where ${column.name}`),
    h("form.row", {submit}, test, value, h("button.primary", {type: "submit"}, "Filter")))
}

function valuesSection(column, glance, send) {
  const most = Math.max(...glance.bars.map(([, rows]) => rows))
  const rows = glance.bars.map(([label, rows]) => {
    const share = `${(100 * rows) / most}%`
    const style = `background:linear-gradient(90deg,color-mix(in srgb,var(--accent) 15%,transparent) ${share},transparent ${share})`
    const click = () => send({action: "value", column: column.name, test: "=", value: label})
    const parts = [h("span.grow.cut", {}, shown(label)), h("span.soft", {}, count(rows))]
    return h("button.value", {type: "button", style, click}, parts)
  })
  return h("section", {}, h("h3", {}, "Most common values"), rows)
}

function readingSection(column, data, send) {
  const {reading, own} = column
  const types = Object.fromEntries([["", `automatic (${column.type})`], ...data.types.map((type) => [type, type])])
  const type = options(h("select"), types, own.type ?? "")
  const format = h("input", {value: own.date_format, placeholder: reading.date_format ?? "such as dd/MM/yyyy"})
  const marks = {"": `automatic${reading.decimal_mark ? ` (${reading.decimal_mark})` : ""}`, ".": "point: 1,234.5", ",": "comma: 1.234,5"}
  const mark = options(h("select"), marks, own.decimal_mark ?? "")
  const blanks = h("input", {value: (own.blanks ?? []).join(", "), placeholder: "such as n/a, -"})
  const [formatRow, markRow] = [h("label", {}, "Date format", format), h("label", {}, "Decimal mark", mark)]
  const is = (...kinds) => kinds.includes(type.value || column.type)
  function showRelevant() {
    formatRow.style.display = is("date", "timestamp") ? "" : "none"
    markRow.style.display = is("integer", "number") ? "" : "none"
  }
  function submit(event) {
    event.preventDefault()
    send({action: "reading", columns: [column.name], settings: {
      type: type.value,
      date_format: is("date", "timestamp") ? format.value.trim() : "",
      decimal_mark: is("integer", "number") ? mark.value : "",
      blanks: blanks.value.split(",").map((word) => word.trim()).filter(Boolean),
    }})
  }
  type.addEventListener("change", showRelevant)
  showRelevant()
  return h("section", {}, h("h3", {}, "How its text is read"),
    h("form", {submit}, h("label", {}, "Type", type), formatRow, markRow, h("label", {}, "Words for blank", blanks),
      h("button.plain", {type: "submit"}, "Apply")))
}

function columnMenu(column, glance, data, send) {
  return [
    filterSection(column, data, send),
    glance && !glance.is_histogram && glance.bars.length > 0 && valuesSection(column, glance, send),
    column.reading && readingSection(column, data, send),
  ].filter(Boolean)
}
