"""Workbooks: .xlsx, .xlsm, .xlsb, .xls and .ods."""

from io import BytesIO
from typing import Any

from rbridge.core.errors import InputError, name_some, unknown_name
from rbridge.data.readers.header import make_sheet
from rbridge.data.readers.sheet import Sheet


def _text(cell: Any) -> str:
    """A workbook stores the ID 1001 as 1001.0."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def read_workbook(data: bytes, name: str, sheet: str | None) -> Sheet:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(BytesIO(data))
    if sheet is not None and sheet not in book.sheet_names:
        raise unknown_name(f"sheet of {name} called", sheet, book.sheet_names)
    visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
    pages = (book.get_sheet_by_name(title, load_merged_cells=False) for title in ([sheet] if sheet else visible))
    tables = [page for page in pages if page.height > 1 and page.width > 1]
    if not tables:
        raise InputError(f"{name} has no sheet with a header and data below it.")
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables in the sheets {name_some(page.name for page in tables)}. Choose with "
            'sheets={"table": ..., "metadata": ...}, or save each in a file of its own.'
        )
    rows = (list(map(_text, row)) for row in tables[0].iter_rows())
    fractions = any(isinstance(cell, float) and cell % 1 for row in tables[0].iter_rows() for cell in row)
    return make_sheet(enumerate(rows, 1), name, None, point_only=fractions)
