"""A text file or a workbook as rows of cells."""

import codecs
import csv
import datetime
import io
import re
import zipfile
from collections import deque
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from itertools import chain, islice
from pathlib import Path

from damwatch.config.sources import Layout
from damwatch.ingest.names import folded, listed, quoted
from damwatch.records import UserError

MAX_FILE = 200_000_000  # bytes; of a workbook, once unpacked
MAX_CELLS = 100_000_000  # rows times the header's columns
MAX_SHEET_CELLS = 20_000_000  # from A1 to the last row and column, of all sheets together
WORKBOOKS = (".xlsx", ".xlsm", ".xls")

MAX_REMARK = 50  # lines in one quoted cell


class End(Enum):
    WHOLE = auto()
    OPEN = auto()  # the file ends before the line does
    BROKEN = auto()  # within quotation marks, or by the zeros that a power cut leaves


Row = tuple[int, list[str], End]  # its line, and its cells
Grid = Callable[[], Iterator[Row]]


def load(path: Path) -> bytes:
    try:
        _within_limit(path.stat().st_size)
        with path.open("rb") as file:
            content = file.read(MAX_FILE + 1)  # a pipe has no size
    except OSError as error:
        raise UserError(f"cannot be read: {error.strerror}") from None
    _within_limit(len(content))
    return content


def _within_limit(size: int) -> None:
    if size > MAX_FILE:
        raise UserError(f"holds more than the limit of {MAX_FILE // 10**6} MB; split it")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS


def utf8(content: bytes, encoding: str | None) -> bytes:
    """The text in UTF-8, less a last character that a logger is still writing."""
    try:
        text = codecs.getincrementaldecoder(encoding or "utf-8")().decode(content)
    except UnicodeError:
        raise UserError(
            f"is not {encoding or 'UTF-8'} text. Save it as UTF-8,"
            " or name its encoding, as in --encoding cp1252, gb18030 or utf-16"
        ) from None
    return text.lstrip("\ufeff").encode(errors="replace")


def separated(content: bytes, layout: Layout) -> list[Grid]:
    """The text as each separator would divide it."""
    content = utf8(content, layout.encoding)  # a stream of bytes can be reopened without a copy
    return [partial(_rows, content, separator) for separator in layout.separator or ",;\t|"]


def _rows(content: bytes, separator: str) -> Iterator[Row]:
    """Each line is a row, so that damage to one never takes the next one with it."""
    lines = enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8"), 1)
    ahead: deque[tuple[int, str]] = deque()
    width = 0
    while numbered := ahead.popleft() if ahead else next(lines, None):
        line, text = numbered
        end = End.WHOLE if text.endswith("\n") else End.OPEN
        if "\0" in text:
            *before, text = re.split("\0+", re.sub("(?<!\0)\0+\n", "\n", text))
            yield from ((line, [part], End.BROKEN) for part in before if part.strip())
        try:
            cells = _cells(text.removesuffix("\n"), separator)
            if cells and cells[-1].endswith("\n"):
                ahead.extend(islice(lines, MAX_REMARK - len(ahead)))
                cells = _continued(text, ahead, separator, width)
        except csv.Error:
            cells, end = [text.strip()], End.BROKEN
        else:
            width = len(cells) or width
        yield line, cells, end


def _cells(text: str, separator: str) -> list[str]:
    """The last cell ends in a line end if its quotation mark is still open."""
    if separator == " ":
        text = " ".join(text.split())
    if '"' not in text:
        return text.split(separator) if text else []
    return next(csv.reader([text + "\n"], delimiter=separator, skipinitialspace=True))


def _continued(text: str, ahead: deque[tuple[int, str]], separator: str, width: int) -> list[str]:
    """The row whose remark runs over lines. A cell as wide as a row has swallowed one."""
    lines = chain([text], (later for _, later in ahead))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    cells = next(reader)
    if any(cell.count(separator) >= width - 1 > 0 and re.search(r"\n.*\d", cell) for cell in cells):
        raise csv.Error
    for _ in range(reader.line_num - 1):
        ahead.popleft()
    return cells


def sheets(content: bytes, layout: Layout) -> dict[str, Grid]:
    """The sheet that the layout name, or else every visible one."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _check_size(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
            and (
                folded(sheet.name) == folded(layout.sheet)
                if layout.sheet
                else sheet.visible == SheetVisibleEnum.Visible
            )
        ]
        if not names:
            wanted = quoted(layout.sheet) if layout.sheet else "in view"
            raise UserError(f"has no sheet {wanted}. Its sheets are {listed(book.sheet_names)}")
        found = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        cells = {
            name: sheet.to_python(skip_empty_area=False, preserve_errors=True)
            for name, sheet in found.items()
        }
    except (UserError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in calamine is no Exception
        raise UserError(f"cannot be read as a workbook: {quoted(error)}") from None
    return {name: partial(_sheet_rows, rows) for name, rows in cells.items()}


def _check_size(content: bytes) -> None:
    """Calamine fills a sheet's whole rectangle, so one stray cell can cost gigabytes."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _within_limit(sum(part.file_size for part in archive.infolist()))
        cells = 0
        for part in archive.infolist():
            filled = re.findall(rb"""\sr=["']([A-Z]+)(\d+)["'][^>/]*>""", archive.read(part))
            height = max((int(row) for _, row in filled), default=0)
            last = max({column for column, _ in filled}, key=lambda c: (len(c), c), default=b"")
            width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(last)))
            if (cells := cells + height * width) > MAX_SHEET_CELLS:
                raise UserError(
                    f"has a sheet that reaches column {last.decode()} and row {height},"
                    f" past the limit of {MAX_SHEET_CELLS:,} cells for all sheets together"
                )


def _sheet_rows(rows: list[list]) -> Iterator[Row]:
    for line, row in enumerate(rows, 1):
        yield line, [cell if type(cell) is str else _text(cell) for cell in row], End.WHOLE


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." else text  # 1.234 could pass for 1234
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(getattr(cell, "value", cell))  # an error cell has a value such as #DIV/0!
