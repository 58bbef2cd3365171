// Panel's bundled Ace, with completion of column and function names.

const KEYWORDS = new Set(`all and any as asc between by case desc distinct else end exists false from group having ilike in
  interval is join left like not null on or order over partition rlike select then this true union when where with`.split(/\s+/))

export function render({model}) {
  const box = h(".editor")
  const root = h(".sql", {}, h(".label", {}, model.label), box)
  const script = [...document.scripts].find((element) => /\/ace\.js/.test(element.src))
  if (script) ace.config.set("basePath", script.src.replace(/\/ace\.js.*/, ""))
  const editor = ace.edit(box, {
    value: model.value, placeholder: model.placeholder, mode: "ace/mode/sql", minLines: model.lines, maxLines: 10,
    wrap: true, showGutter: false, showPrintMargin: false, highlightActiveLine: false, useWorker: false, fontSize: 13,
    enableBasicAutocompletion: true, enableLiveAutocompletion: true, behavioursEnabled: false,
  })
  editor.renderer.attachToShadowRoot()
  editor.commands.bindKeys({Tab: null, "Shift-Tab": null}) // so that Tab leaves the field
  editor.textInput.getElement().setAttribute("aria-label", model.label)
  editor.completers = [{
    identifierRegexps: [/[\p{L}\p{N}_`]/u],
    getCompletions(_editor, session, {row, column}, prefix, done) {
      const inText = session.getLine(row).slice(0, column).replace(/`[^`]*`/g, "").split("'").length % 2 === 0
      const words = model.completions.map(([value, meta], n) => ({value, meta, score: meta === "function" ? 0 : 1e6 - n}))
      done(null, inText || /^\d/.test(prefix) || KEYWORDS.has(prefix.toLowerCase()) ? [] : words)
    },
  }]
  // Enter after a finished word starts a new line, rather than turning NULL into nullif.
  editor.commands.on("afterExec", () => {
    const {row, column} = editor.getCursorPosition()
    const word = /[\p{L}\p{N}_]*$/u.exec(editor.session.getLine(row).slice(0, column))[0].toLowerCase()
    if (editor.completer) editor.completer.exactMatch = true
    if (KEYWORDS.has(word) || model.completions.some(([name]) => name.toLowerCase() === word)) editor.completer?.detach()
    editor.textInput.getElement().setAttribute("aria-label", model.label)
  })
  let sent = model.value
  editor.session.on("change", () => queueMicrotask(() => (model.value = sent = editor.getValue())))
  model.on("value", () => model.value !== sent && editor.setValue(model.value, 1))
  model.on("remove", () => editor.destroy())
  new ResizeObserver(() => editor.resize()).observe(root)
  return root
}
