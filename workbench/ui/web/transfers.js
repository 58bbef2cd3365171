// Files in and out, in pieces over the page's own connection: no size limit, and no second way in to guard.

const PIECE = 4_000_000

export function render({model}) {
  const input = h("input", {type: "file", hidden: ""})
  const veil = h(".veil", {popover: "manual"}, "Drop a file to add it, or an exported workbook to take its corrections")
  let file, received = []

  function start(chosen) {
    if (!chosen) return
    file = chosen
    model.send_msg({action: "offer", name: file.name, size: file.size})
  }

  function sendPiece(at) {
    const reader = new FileReader()
    reader.onload = () => model.send_msg({action: "piece", data: reader.result.split(",")[1] ?? ""})
    reader.onerror = () => model.send_msg({action: "piece", data: ""})
    reader.readAsDataURL(file.slice(at, at + PIECE))
  }

  function receive({data, name}) {
    received.push(Uint8Array.from(atob(data), (character) => character.charCodeAt(0)))
    if (!name) return model.send_msg({action: "piece", data: ""})
    const url = URL.createObjectURL(new Blob(received.splice(0)))
    h("a", {href: url, download: name}).click()
    setTimeout(() => URL.revokeObjectURL(url), 60_000)
  }

  model.on("msg:custom", (message) => {
    if (message.first) received = []
    if ("from" in message) sendPiece(message.from)
    else receive(message)
  })
  input.addEventListener("change", () => {
    start(input.files[0])
    input.value = ""
  })
  const listening = new AbortController()
  const listen = (name, handler) => window.addEventListener(name, (event) => model.anywhere && handler(event), {signal: listening.signal})
  const withFiles = (handler) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return
    event.preventDefault()
    handler(event)
  }
  listen("workbench:choose-file", () => input.click())
  listen("dragover", withFiles(() => veil.showPopover()))
  listen("dragleave", (event) => event.relatedTarget || veil.hidePopover())
  listen("drop", withFiles((event) => {
    veil.hidePopover()
    start(event.dataTransfer.files[0])
  }))
  model.on("remove", () => listening.abort())
  return h("span", {}, input, veil)
}
