// How one cell, and the card about it, are drawn.

const SEVERITIES = ["warning", "error", "fatal"]
const UNSEEN = /^\s+|\s+$|[\0-\x1f\x7f-\x9f\xa0\xad\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g
const SIGNS = {" ": "·", "\t": "→", "\n": "↵", "\r": "←", "\xa0": "°"}

// Blank, empty text, edge spaces and invisible characters all look different.
function shown(text) {
  if (text == null) return [h("span.blank", {}, "blank")]
  if (text === "") return [h("span.empty-text", {title: "Empty text"}, '""')]
  const parts = []
  let done = 0
  for (const found of text.matchAll(UNSEEN)) {
    const signs = [...found[0]].map((c) => SIGNS[c] ?? `‹${c.codePointAt(0).toString(16).toUpperCase()}›`)
    parts.push(text.slice(done, found.index), h("span.space", {}, signs.join("")))
    done = found.index + found[0].length
  }
  return [...parts, text.slice(done)]
}

function worst(rules) {
  return SEVERITIES.findLast((severity) => rules.some((rule) => rule.severity === severity && !rule.waived))
}

function reason(rule, row, send, data) {
  async function copy(event) {
    const button = event.currentTarget
    await navigator.clipboard.writeText(rule.id)
    button.replaceChildren(icon("valid"))
    button.title = "Copied"
  }
  const filter = () => send({action: "rule", id: rule.id})
  const offer = (action, label, more) => data.actions.includes(action) &&
    h("button.link", {type: "button", click: () => send({action, id: rule.id, ...more})}, label)
  return h(`section.reason${rule.waived ? "" : `.${rule.severity}`}`, {},
    h(".row", {},
      h("button.link.id.cut", {type: "button", title: "Show only the rows that fail this rule", click: filter}, rule.id),
      iconButton("copy", `Copy the ID ${rule.id}`, copy),
      h("span.grow.soft.category", {}, rule.category),
      h("span.chip", {}, icon(rule.waived ? "valid" : rule.severity), rule.waived ? "waived" : rule.severity)),
    h(".description", {}, rule.description),
    rule.message ? h(".message.toned", {}, rule.message) : null,
    rule.notes.map((note) => h(".soft", {}, note)),
    !rule.waived && h(".actions", {},
      rule.level !== "table" && offer("explain", "Where from?"), offer("repair", "Steps that would help"), offer("trace", "Which step broke it?"),
      data.can_waive && rule.level !== "table" && offer("waive", "Waive", {row})))
}

function placeBeside(popover, anchor) {
  const at = anchor.getBoundingClientRect()
  const {width, height} = popover.getBoundingClientRect()
  const top = at.bottom + height < innerHeight ? at.bottom - 1 : Math.max(at.top - height + 1, 4)
  popover.style.top = `${top}px`
  popover.style.left = `${Math.max(Math.min(at.left + 12, innerWidth - width - 8), 4)}px`
}
