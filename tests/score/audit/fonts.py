"""A font whose letters are bars."""

import io
from string import ascii_letters, digits

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen


def bar_font(heights):
    """A TrueType font in which each letter and digit is a bar, as high as `heights` says for its code point."""
    codes = [ord(character) for character in ascii_letters + digits]
    glyphs = {}
    for code in [0, *codes]:
        pen = TTGlyphPen(None)
        if code and (height := heights(code)):
            pen.moveTo((80, 0))
            for corner in ((80, height), (380, height), (380, 0)):
                pen.lineTo(corner)
            pen.closePath()
        glyphs[f"g{code}" if code else ".notdef"] = pen.glyph()
    builder = FontBuilder(1000, isTTF=True)
    builder.updateHead(created=0, modified=0)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({code: f"g{code}" for code in codes})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (520, 80)))
    builder.setupHorizontalHeader(ascent=905, descent=-212)
    builder.setupNameTable({"familyName": "Bars", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    buffer = io.BytesIO()
    builder.save(buffer)
    return buffer.getvalue()
