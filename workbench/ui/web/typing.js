// The box in which a cell is typed over. It floats, so the grid can be drawn again beneath it.

const STEPS = {Enter: [1, 0], Tab: [0, 1], Escape: [0, 0], ArrowDown: [1, 0], ArrowUp: [-1, 0]}

// A spreadsheet ends a copied cell with a line break.
const pasted = (event) => event.clipboardData.getData("text").replace(/\r?\n$/, "")

function cellEditor() {
  const element = h("textarea.editor", {popover: "manual", "aria-label": "New value", spellcheck: "false"})
  let before, done

  // `done` gets the new text, null for a blank or undefined for no change, and where to go next.
  function close(keep, step) {
    const [finish, text] = [done, element.value]
    done = null
    element.hidePopover()
    finish(keep && text !== before ? text || null : undefined, step)
  }

  function open(cell, text, first, finish) {
    const {left, top, width, height} = cell.getBoundingClientRect()
    element.value = text ?? ""
    before = element.value // as the box has it, which changes line ends
    element.value = first ?? before
    element.style.cssText = `left:${left}px;top:${top}px;width:${Math.max(width, 160)}px;min-height:${height}px`
    done = finish
    element.showPopover()
    element.focus()
    element.setSelectionRange(first === undefined ? 0 : first.length, element.value.length)
  }

  element.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS) || event.isComposing || (event.key === "Enter" && event.shiftKey)) return
    if (event.key.startsWith("Arrow") && (event.shiftKey || element.value.includes("\n"))) return
    event.preventDefault()
    close(event.key !== "Escape", event.shiftKey ? [0, -1] : STEPS[event.key])
  })
  element.addEventListener("paste", (event) => {
    event.preventDefault()
    element.setRangeText(pasted(event), element.selectionStart, element.selectionEnd, "end")
  })
  element.addEventListener("blur", () => done && close(true))
  return {element, open, isOpen: () => Boolean(done)}
}
