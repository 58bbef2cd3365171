export function render({model}) {
  const root = h(".markup")
  let shown = []

  function build(node) {
    if (typeof node === "string") return node
    if (node.icon) return icon(node.icon)
    const element = h(node.selector, node.attributes, node.children.map(build))
    if (node.send) {
      element.dataset.key = JSON.stringify(node.send)
      element.addEventListener("click", (event) => {
        event.stopPropagation()
        // A file chooser opens only within the click itself, so this one cannot go by way of the server.
        if (node.send.action === "choose_file") window.dispatchEvent(new Event("workbench:choose-file"))
        else model.send_msg(node.send)
      })
    }
    return element
  }

  function draw() {
    const focused = root.getRootNode().activeElement?.dataset?.key
    const opened = [...root.querySelectorAll("details")].map((details) => details.open)
    const nodes = JSON.parse(model.content)
    const before = shown
    shown = nodes.map((node) => JSON.stringify(node))
    // In a long list, such as the rules, it is mostly one entry that changes.
    if (shown.length !== before.length) root.replaceChildren(...nodes.map(build))
    else [...root.childNodes].forEach((old, n) => shown[n] === before[n] || old.replaceWith(build(nodes[n])))
    root.querySelectorAll("details").forEach((details, n) => (details.open = opened[n] ?? details.open))
    root.querySelector("[popover]")?.showPopover()
    if (focused) [...root.querySelectorAll("[data-key]")].find((element) => element.dataset.key === focused)?.focus()
  }

  model.on("content", draw)
  root.append(...JSON.parse(model.content).map((node) => (shown.push(JSON.stringify(node)), build(node))))
  return root
}
