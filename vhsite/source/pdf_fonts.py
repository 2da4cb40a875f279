"""Lends PDFium the kit's Chinese, Japanese and Korean fonts. Without one it draws nothing for text that embeds none."""

from __future__ import annotations

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from vhsite.page.kit import installed_kit

_FAMILIES = {
    pdfium.FXFONT_SHIFTJIS_CHARSET: "Noto Sans JP",
    pdfium.FXFONT_HANGEUL_CHARSET: "Noto Sans KR",
    pdfium.FXFONT_GB2312_CHARSET: "Noto Sans SC",
    pdfium.FXFONT_CHINESEBIG5_CHARSET: "Noto Sans SC",
}


class _KitFonts(pypdfium2.PdfSysfontBase):  # type: ignore[misc]
    """PDFium's callbacks. Our handle for a font is its character set's number, which is no valid address."""

    def __init__(self, files: dict[int, Path]) -> None:
        super().__init__()
        self._files = files

    def MapFont(self, info: Any, weight: int, italic: int, charset: int, *rest: Any) -> Any:
        return charset if charset in self._files else super().MapFont(info, weight, italic, charset, *rest)

    def GetFontData(self, info: Any, font: int, table: int, buffer: Any, size: int) -> Any:
        if font not in self._files:
            return super().GetFontData(info, font, table, buffer, size)
        length = 0 if table else self._files[font].stat().st_size
        if buffer and 0 < length <= size:  # PDFium first asks with no buffer, for the length.
            ctypes.memmove(buffer, self._files[font].read_bytes(), length)
        return length

    def GetFaceName(self, info: Any, font: int, buffer: Any, size: int) -> Any:
        return 0 if font in self._files else super().GetFaceName(info, font, buffer, size)

    def GetFontCharset(self, info: Any, font: int) -> Any:
        return font if font in self._files else super().GetFontCharset(info, font)

    def DeleteFont(self, info: Any, font: int) -> None:
        if font not in self._files:
            super().DeleteFont(info, font)


@cache
def lend_fonts() -> None:
    """Call before the first PDF is opened. It does nothing without the kit."""
    if kit := installed_kit():
        _KitFonts({charset: path for charset, name in _FAMILIES.items() if (path := kit.font_file(name))}).setup()
