// Shared by all components. Text only ever enters the page as text nodes.

const ICONS = {
  valid: "M5 12.5l4.5 4.5L19 7.5",
  info: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 11v5M12 8v.01",
  warning: "M12 4l9 16H3zM12 10v4.5M12 17.2v.01",
  error: "M12 3a9 9 0 100 18 9 9 0 000-18zM9 9l6 6M15 9l-6 6",
  fatal: "M8.3 3h7.4L21 8.3v7.4L15.7 21H8.3L3 15.7V8.3zM7.5 12h9",
  execution_error: "M12 3a9 9 0 100 18 9 9 0 000-18zM9.5 9.5a2.5 2.5 0 114 2c-1 .7-1.5 1.2-1.5 2.2M12 16.7v.01",
  table: "M4 5h16v14H4zM4 10h16M10 5v14",
  view: "M12 4l9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
  repair: "M4 20l10-10M15 3v3M21 9h-3M19.5 4.5l-2 2M9 4v2M20 15h-2",
  run: "M7 5l12 7-12 7z",
  undo: "M9 5L4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3",
  redo: "M15 5l5 5-5 5M20 10H10a5 5 0 0 0 0 10h3",
  workflow: "M3 4h6v6H3zM15 14h6v6h-6zM6 10v7h9",
  connection: "M5 6c0-4 14-4 14 0s-14 4-14 0v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0",
  dashboard: "M4 4h7v9H4zM14 4h6v5h-6zM14 12h6v8h-6zM4 16h7v4H4z",
  schedule: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 7v5l3.5 2",
  team: "M9 4a3.5 3.5 0 100 7 3.5 3.5 0 000-7zM3 20c0-7 12-7 12 0M16 4.5a3.3 3.3 0 010 6M18 14.5c2 .8 3 2.6 3 5.5",
  edit: "M4 20h4L19 9l-4-4L4 16zM13 7l4 4",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  delete: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
  filter: "M4 5h16l-6 8v6l-4-2v-4z",
  close: "M6 6l12 12M18 6L6 18",
  add: "M12 5v14M5 12h14",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  download: "M12 4v12M7 11l5 5 5-5M4 16v4h16v-4",
  up: "M12 19V5M6 11l6-6 6 6",
  down: "M12 5v14M6 13l6 6 6-6",
  first: "M17 6l-6 6 6 6M7 6v12",
  previous: "M15 6l-6 6 6 6",
  next: "M9 6l6 6-6 6",
  last: "M7 6l6 6-6 6M17 6v12",
}

function icon(name) {
  const space = "http://www.w3.org/2000/svg"
  const svg = document.createElementNS(space, "svg")
  svg.setAttribute("viewBox", "0 0 24 24")
  svg.setAttribute("class", "glyph")
  svg.setAttribute("aria-hidden", "true")
  svg.appendChild(document.createElementNS(space, "path")).setAttribute("d", ICONS[name] ?? "")
  return svg
}

function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".")
  const element = document.createElement(tag || "div")
  // Panel styles the class "error" for its own messages.
  if (classes.length) element.className = classes.map((name) => (name === "error" ? "at-error" : name)).join(" ")
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value)
    else if (name === "style") element.style.cssText = value
    else if (value != null && value !== false) element.setAttribute(name, value)
  }
  element.append(...children.flat(2).filter((child) => child != null && child !== false))
  return element
}

function iconButton(name, label, click, attributes = {}) {
  return h("button.icon", {type: "button", title: label, "aria-label": label, click, ...attributes}, icon(name))
}

const count = new Intl.NumberFormat("en-US").format
