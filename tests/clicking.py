"""What an analyst does on the page, for the browser tests and the app's benchmark."""

import base64
import re

from playwright.sync_api import expect


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def choose(page, label, option):
    page.get_by_role("combobox", name=re.compile(f"^{label}")).last.click()
    listbox = page.get_by_role("listbox")
    listbox.get_by_text(re.compile(f"^{re.escape(option)}(:|$)")).click()
    expect(listbox).to_have_count(0)


def write_sql(page, label, text):
    (box := page.get_by_label(label, exact=True)).focus()
    box.page.keyboard.press("ControlOrMeta+a")
    box.page.keyboard.insert_text(text)


def drop(page, name, content):
    page.evaluate(
        """([name, data]) => {
            const dataTransfer = new DataTransfer()
            dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name))
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}))
        }""",
        [name, base64.b64encode(content).decode()],
    )


def add_by_path(page, path):
    press(page, "Add a table")
    page.get_by_label("Or a path").fill(str(path))
    press(page.get_by_role("dialog"), "Import")
    expect(page.get_by_text("Imported files.")).to_be_visible()
    expect(page.get_by_label("Or a path")).to_be_hidden()


def add_rule(page, description, category, expression):
    press(page, "New rule")
    page.get_by_role("textbox", name="Description").fill(description)
    choose(page, "Category", category)
    write_sql(page, "Expression", expression)
    press(page, "Save rule")
    expect(page.locator(".rule", has_text=description).last).to_contain_text("passed")


def cell(page, row, column):
    """Counted from 0 on the page. Column -1 is DQ_Violations."""
    return page.locator(f'td[data-row="{row}"][data-column="{column}"]').first


def expect_rows(page, *numbers):
    expect(page.locator("tbody th.gutter:visible")).to_have_text([str(number) for number in numbers])
