// One page of a table. Only the columns in view are drawn, and the server does all sorting and filtering.

const FLAGS_WIDTH = 124
const MARGIN = 250
const ROW_HEIGHT = 27

export function render({model}) {
  const [colgroup, head, body] = [h("colgroup"), h("thead"), h("tbody")]
  const table = h("table", {role: "grid", "aria-label": "Rows"}, colgroup, head, body)
  const nothing = h(".nothing")
  const scroller = h(".scroller", {}, table, nothing)
  const pager = h(".pager")
  const card = h(".card", {popover: "manual", role: "dialog", "aria-label": "About this cell"})
  const menu = h(".menu", {popover: "auto", role: "dialog", "aria-label": "Column"})
  const editor = cellEditor()
  const root = h(".grid", {}, scroller, pager, card, menu, editor.element)
  let data, widths = [], first = 0, last = 0, timer, cardCell, goesOn, rest, top = 0, height = innerHeight
  let glances = JSON.parse(model.glances)
  let typed = JSON.parse(model.typed)
  let active = {row: 0, column: -1}

  function send(message) {
    if (card.contains(root.getRootNode().activeElement)) cardCell?.focus()
    closeCard()
    menu.hidePopover()
    model.send_msg(message)
  }

  const glanceAt = (column) => glances.find((glance) => glance.name === column.name)
  const failed = (row) => data.violations[row].map(([number, message, waived, notes]) => ({...data.rules[number], message, waived, notes}))
  const marking = (row, column) => failed(row).filter((rule) => column < 0 || rule.columns.includes(column))
  const cellAt = ({row, column}) => body.querySelector(`[data-row="${row}"][data-column="${column}"]`)
  const position = (cell) => ({row: Number(cell.dataset.row), column: Number(cell.dataset.column)})
  const pinned = () => gutterWidth() + (data.flags ? FLAGS_WIDTH : 0)
  const gutterWidth = () => 16 + 7 * count(data.table_rows).length
  const placeOf = (row, column) => `${data.rows[row] + 1},${data.columns[column].name}`
  const isTyped = (row, column) => placeOf(row, column) in (typed.cells ?? {})
  const textAt = (row, column) => (isTyped(row, column) ? typed.cells[placeOf(row, column)] : data.cells[column][row])
  const canEdit = (row, column) => data.columns[column]?.editable && [...(data.cells[column][row] ?? "")].length <= data.longest
  const leftOf = (column) => widths.slice(0, column).reduce((a, b) => a + b, 0)

  function load() {
    const before = data
    data = JSON.parse(model.page)
    if (!data.columns) return
    data.junk = new Set(data.unreadable.map(String))
    const another = before?.name !== data.name || before.columns?.length !== data.columns.length
    widths = data.columns.map((column, n) => {
      const longest = Math.max(column.name.length + 4, ...data.cells[n].map((text, row) =>
        (text?.length ?? 5) + (`${row},${n}` in data.was ? (data.was[`${row},${n}`]?.length ?? 5) + 2 : 0)))
      return Math.max(another ? 136 : widths[n], Math.min(longest * 7 + 34, 300))
    })
    if (another) scroller.scrollLeft = 0
    const isOther = another || String(before.rows) !== String(data.rows)
    if (isOther) {
      scroller.scrollTop = top = 0
      active = {row: 0, column: another ? -Number(data.flags) : active.column}
    }
    closeCard()
    if (String(before?.marked) !== String(data.marked)) reveal()
    draw(isOther ? Math.ceil(height / ROW_HEIGHT) : Infinity)
    drawPager()
    if (goesOn) moveTo(0, active.column)
    goesOn = false
  }

  // Filtering by a rule brings the column that it marks into view.
  function reveal() {
    const [column] = data.marked
    const room = scroller.clientWidth - pinned()
    if (column === undefined) return
    if (room <= 0) return setTimeout(reveal, 100) // the grid's tab is still to be shown
    table.style.width = `${pinned() + leftOf(widths.length)}px`
    scroller.scrollLeft = Math.min(Math.max(scroller.scrollLeft, leftOf(column + 1) - room + 20), leftOf(column))
  }

  function inView(margin) {
    const [from, to] = [scroller.scrollLeft - margin, scroller.scrollLeft + (scroller.clientWidth || innerWidth) + margin]
    let x = 0
    const seen = widths.flatMap((width, n) => ((x += width) > from && x - width < to ? [n] : []))
    return [seen[0] ?? 0, (seen.at(-1) ?? -1) + 1]
  }

  const drawn = () => Array.from({length: last - first}, (_, n) => first + n)

  const rowAt = (row) => h("tr", {},
    h("th.gutter", {scope: "row", title: data.lines.length > 0 && `${data.place} ${data.lines[row]} in the source`}, count(data.rows[row] + 1)),
    data.flags && flagsCell(row), h("td.gap"), drawn().map((column) => dataCell(row, column)), h("td.gap"))

  // The rows in view are painted first, and the others just after.
  function draw(atOnce = Infinity) {
    const rows = [...data.rows.keys()]
    const mine = (rest = rows.slice(atOnce))
    if (mine.length > 0) requestAnimationFrame(() => setTimeout(() => rest === mine && pin(body.append(...mine.map(rowAt)))))
    ;[first, last] = inView(MARGIN)
    const hadFocus = body.contains(root.getRootNode().activeElement)
    const sizes = [gutterWidth(), ...(data.flags ? [FLAGS_WIDTH] : []), leftOf(first), ...widths.slice(first, last), leftOf(widths.length) - leftOf(last)]
    colgroup.replaceChildren(...sizes.map((width) => h("col", {style: `width:${width}px`})))
    table.style.cssText = `width:${sizes.reduce((a, b) => a + b)}px;--gutter:${gutterWidth()}px`
    scroller.style.setProperty("--pinned", `${pinned()}px`)
    drawHead()
    body.replaceChildren(...rows.slice(0, atOnce).map(rowAt))
    pin()
    nothing.hidden = data.total > 0
    nothing.textContent = data.table_rows ? "No row matches these filters." : "This table has no rows."
    const entry = cellAt(active) ?? body.querySelector("[data-row]")
    if (entry) entry.tabIndex = 0
    if (hadFocus) entry?.focus({preventScroll: true})
  }

  function pin() {
    const [from, to] = [top / ROW_HEIGHT - 8, (top + height) / ROW_HEIGHT + 8]
    for (const [n, row] of [...body.rows].entries()) row.classList.toggle("near", n >= from && n <= to)
  }

  function drawHead() {
    const focused = root.getRootNode().activeElement?.dataset?.key
    const one = (column) => heading(column, glanceAt(column), data, send, openMenu)
    head.replaceChildren(h("tr", {}, h("th.gutter"), data.flags && one({name: data.flags_name}), h("th.gap"),
      drawn().map((n) => one(data.columns[n])), h("th.gap")))
    if (focused) [...head.querySelectorAll("[data-key]")].find((button) => button.dataset.key === focused)?.focus({preventScroll: true})
  }

  function flagsCell(row) {
    const rules = failed(row)
    const ids = [...new Set(rules.map((rule) => rule.id))] // a rule counts once, however many of its columns fail
    const content = rules.length === 0 ? (data.checked ? "0" : "–") : [
      h(`span.chip.${worst(rules) ?? "waived"}`, {}, icon(worst(rules) ?? "valid"), String(ids.length)),
      rules.some((rule) => rule.notes.includes("New")) && h("span.new", {}, "new"),
      h("span.ids", {}, ids.join(" ")),
    ]
    return h("td.flags", {tabindex: -1, "data-row": row, "data-column": -1}, content)
  }

  function dataCell(row, column) {
    if (isTyped(row, column)) {
      return h(`td.typed${data.columns[column].numeric ? ".number" : ""}`, {tabindex: -1, "data-row": row, "data-column": column},
        icon("edit"), shown(textAt(row, column)))
    }
    const rules = marking(row, column)
    const severity = worst(rules)
    const waived = !severity && rules.length > 0
    const was = data.was[`${row},${column}`]
    const now = shown(data.cells[column][row])
    const content = was === undefined ? now : [h("del", {}, shown(was)), " ", h("ins", {}, now)]
    return h(`td${data.columns[column].numeric ? ".number" : ""}${severity ? `.bad.${severity}` : waived ? ".waived" : ""}`,
      {tabindex: -1, "data-row": row, "data-column": column, "aria-invalid": severity && "true"},
      severity ? icon(severity) : waived && icon("valid"), data.junk.has(`${row},${column}`) ? h("span.unreadable", {}, content) : content)
  }

  function turn(page) {
    const start = Math.max(Math.min(page, Math.ceil(data.total / data.size)) - 1, 0) * data.size
    if (start !== data.start) send({action: "turn", start})
  }

  function drawPager() {
    const [page, pages] = [data.start / data.size + 1, Math.max(Math.ceil(data.total / data.size), 1)]
    const focused = root.getRootNode().activeElement?.title
    const go = (name, label, to, disabled) => iconButton(name, label, () => turn(to), {disabled})
    const range = data.total ? `${count(data.start + 1)}–${count(data.start + data.rows.length)} of ` : ""
    pager.replaceChildren(
      h("span.range", {role: "status"}, `${range}${count(data.total)} ${data.total === 1 ? "row" : "rows"}`,
        data.total < data.table_rows && h("span.soft", {}, ` (of ${count(data.table_rows)})`)),
      h("span.grow"),
      h("span.legend", {}, data.flags && SEVERITIES.map((severity) => h(`span.toned.${severity}`, {}, icon(severity), severity))),
      go("first", "First page", 1, page === 1), go("previous", "Previous page", page - 1, page === 1),
      h("input", {value: page, "aria-label": "Page", inputmode: "numeric", change: (event) => turn(parseInt(event.target.value) || 1)}),
      h("span.soft.of", {}, `of ${count(pages)}`),
      go("next", "Next page", page + 1, page === pages), go("last", "Last page", pages, page === pages))
    if (focused) [...pager.querySelectorAll("button")].find((button) => button.title === focused)?.focus()
  }

  function openMenu(column, anchor) {
    closeCard()
    menu.replaceChildren(...columnMenu(column, glanceAt(column), data, send))
    menu.showPopover()
    placeBeside(menu, anchor)
    menu.querySelector("input").focus()
  }

  function closeCard() {
    clearTimeout(timer)
    cardCell = null
    if (card.isConnected) card.hidePopover()
  }

  function openCard(cell) {
    closeCard()
    if (!cell?.isConnected || menu.matches(":popover-open") || editor.isOpen()) return
    const {row, column} = position(cell)
    const sections = marking(row, column).map((rule) => reason(rule, data.rows[row] + 1, send, data))
    if (data.junk.has(`${row},${column}`)) {
      sections.push(h("section.soft", {}, `This cannot be read as ${data.columns[column].type}. It is kept as typed.`))
    }
    if (column >= 0 && cell.scrollWidth > cell.clientWidth) sections.push(h("section.whole", {}, shown(data.cells[column][row])))
    if (column >= 0 && isTyped(row, column)) sections.unshift(h("section.whole", {}, "Not saved yet. The table has: ", shown(data.cells[column][row])))
    else if (sections.length > 0 && canEdit(row, column)) sections.push(h("section.soft.hint", {}, "Double-click or press F2 to correct it"))
    if (sections.length === 0) return
    card.replaceChildren(...sections)
    card.showPopover()
    placeBeside(card, (cardCell = cell))
  }

  // The pause lets the pointer cross other cells on its way into the card.
  function later(cell) {
    clearTimeout(timer)
    if (cell !== cardCell) timer = setTimeout(() => openCard(cell), cardCell ? 220 : 120)
  }

  function moveTo(row, column) {
    active = {
      row: Math.max(Math.min(row, data.rows.length - 1), 0),
      column: Math.max(Math.min(column, widths.length - 1), -Number(data.flags)),
    }
    if (!cellAt(active)) {
      scroller.scrollLeft = leftOf(active.column)
      draw()
    }
    cellAt(active).scrollIntoView({block: "nearest", inline: "nearest"})
    cellAt(active).focus()
  }

  // `first` is what typing over the cell has started with.
  function edit(row, column, first) {
    if (!canEdit(row, column)) return
    const [place, stored] = [placeOf(row, column), data.cells[column][row]]
    const message = {action: "type", version: data.version, row: data.rows[row] + 1, column: data.columns[column].name}
    closeCard()
    editor.open(cellAt({row, column}), textAt(row, column), first, (text, step) => {
      if (text !== undefined) {
        typed.cells = {...typed.cells, [place]: text}
        if (text === stored) delete typed.cells[place]
        model.send_msg({...message, text, same: text === stored})
        draw()
      }
      if (!step) return
      if (row + step[0] < data.rows.length && column + step[1] < widths.length) return moveTo(row + step[0], column + step[1])
      // Past the edge there is no next cell, and what is typed next must not replace this one.
      root.getRootNode().activeElement?.blur()
      goesOn = step[0] > 0 && data.start + data.size < data.total
      active = {row, column}
      if (goesOn) turn(data.start / data.size + 2)
    })
  }

  body.addEventListener("dblclick", ({target}) => {
    const cell = target.closest("[data-row]")
    if (cell) edit(position(cell).row, position(cell).column)
  })
  body.addEventListener("paste", (event) => {
    event.preventDefault()
    edit(active.row, active.column, pasted(event))
  })
  body.addEventListener("keydown", (event) => {
    const {row, column} = active
    if (event.key.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey && canEdit(row, column)) {
      event.preventDefault()
      return edit(row, column, event.key)
    }
    const page = data.start / data.size + 1
    const act = {
      ArrowUp: () => moveTo(row - 1, column), ArrowDown: () => moveTo(row + 1, column),
      ArrowLeft: () => moveTo(row, column - 1), ArrowRight: () => moveTo(row, column + 1),
      Home: () => moveTo(row, -1), End: () => moveTo(row, Infinity),
      PageUp: () => turn(page - 1), PageDown: () => turn(page + 1),
      Enter: () => card.querySelector("button")?.focus(), Escape: closeCard,
      F2: () => edit(row, column), Delete: () => edit(row, column, ""), Backspace: () => edit(row, column, ""),
    }[event.key]
    if (act) {
      event.preventDefault()
      act()
    }
  })
  body.addEventListener("focusin", ({target}) => {
    body.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1)
    target.tabIndex = 0
    active = position(target)
    openCard(target)
  })
  root.addEventListener("focusout", ({relatedTarget}) => {
    if (!card.contains(relatedTarget) && !card.matches(":hover")) closeCard()
  })
  card.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      cardCell?.focus()
      closeCard()
    }
  })
  body.addEventListener("pointermove", ({target}) => later(target.closest("[data-row]")))
  body.addEventListener("pointerleave", () => later(null))
  card.addEventListener("pointerenter", () => clearTimeout(timer))
  card.addEventListener("pointerleave", () => later(null))

  function follow() {
    if (!data?.columns) return
    const [from, to] = inView(0)
    ;[top, height] = [scroller.scrollTop, scroller.clientHeight || innerHeight]
    from < first || to > last ? draw() : pin()
    if (cardCell?.isConnected) placeBeside(card, cardCell)
  }
  scroller.addEventListener("scroll", follow)
  new ResizeObserver(follow).observe(scroller)
  model.on("page", load)
  model.on("typed", () => {
    typed = JSON.parse(model.typed)
    if (data?.columns) draw()
  })
  const warn = (event) => typed.unsaved && event.preventDefault()
  addEventListener("beforeunload", warn)
  model.on("remove", () => removeEventListener("beforeunload", warn))
  model.on("glances", () => {
    glances = JSON.parse(model.glances)
    if (data?.columns) drawHead()
  })
  load()
  return root
}
