"""LibreOffice, as the owner of the data who opens a workbook, works in it and saves it."""

import shutil
import subprocess
from pathlib import Path

from helpers import missing

_MODULE = """<?xml version="1.0" encoding="UTF-8"?>
<script:module xmlns:script="http://openoffice.org/2000/script"
  script:name="Module1" script:language="StarBasic"><![CDATA[
Dim book, sheet
Function Setting(name, value)
  Dim made As New com.sun.star.beans.PropertyValue
  made.Name = name : made.Value = value : Setting = made
End Function
Sub Enter(place, text)
  sheet.getCellRangeByName(place).FormulaLocal = text
End Sub
Sub SortBy(area, column)
  Dim keys(0) As New com.sun.star.table.TableSortField
  keys(0).Field = column : keys(0).IsAscending = False
  sheet.getCellRangeByName(area).sort(Array(Setting("SortFields", keys()), Setting("ContainsHeader", True)))
End Sub
Sub Main
  On Error GoTo Done
  book = StarDesktop.loadComponentFromURL("{source}", "_blank", 0, Array(Setting("Hidden", True)))
  sheet = book.Sheets.getByName("Data")
{steps}
  book.storeToURL("{target}", Array(Setting("FilterName", "{form}")))
Done:
  StarDesktop.terminate()
End Sub
]]></script:module>"""
_FORMS = {".xlsx": "Calc MS Excel 2007 XML", ".ods": "calc8", ".pdf": "calc_pdf_Export"}


class Office:
    def __init__(self, folder):
        if not shutil.which("soffice"):
            missing("LibreOffice")
        self._folder = folder
        self._run("--terminate_after_init")

    def _run(self, *arguments):
        profile = f"-env:UserInstallation={self._folder.as_uri()}"
        subprocess.run(["soffice", profile, "--headless", "--norestore", *arguments], capture_output=True, timeout=120)

    def save(self, source, target, *steps):
        """Each step is a line of Basic on the sheet Data, such as Enter("A1", "x")."""
        source, target = Path(source).resolve(), Path(target).resolve()
        module = _MODULE.format(
            source=source.as_uri(), target=target.as_uri(), form=_FORMS[target.suffix], steps="\n".join(steps)
        )
        (self._folder / "user/basic/Standard/Module1.xba").write_text(module, encoding="utf-8")
        self._run("macro:///Standard.Module1.Main")
        assert target.exists(), "LibreOffice did not get through the steps"
        return target
