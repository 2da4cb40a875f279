"""Whole pages, built as people and models build them, in which an edit does not simply push everything down."""

SENTENCES = [
    "Boats leave the north pier every forty minutes until the last crossing at dusk.",
    "Children under five travel free of charge when they come with an adult.",
    "Bicycles go on the lower deck and must be tied to the rail by their owners.",
    "A weekly pass costs less than five single tickets and can be shared.",
    "Storms may cancel any sailing, so look at the board before you set out.",
    "Lost property is kept at the ticket window for a month and then sold.",
]
PLACES = ["Anchor Bay", "Gull Point", "Old Quay", "Seal Rock", "Long Sands", "Fort Road"]
TITLE = '<h1 style="font-size:22px;padding:8px">Harbour ferries</h1>'


def each(template, count=6):
    """The template filled in for a sentence s, a place t and a number n."""
    return "".join(
        template.format(s=SENTENCES[n % 6], t=PLACES[n % 6], n=n, row=n // 2 + 1, column=n % 2 + 1)
        for n in range(count)
    )


CARD = "background:#e8eef5;padding:6px;box-sizing:border-box;font:14px/18px Arial;"
WALL = """<script>const tops = [0, 0];
for (const card of document.querySelectorAll("article")) {
  const side = tops[0] <= tops[1] ? 0 : 1;
  card.style.translate = `${side * 280}px ${tops[side]}px`;
  tops[side] += card.offsetHeight + 12;
}</script>"""
LAYOUTS = {
    "cards on fixed tracks of a grid": TITLE
    + '<main style="display:grid;grid-template:repeat(4,84px)/1fr 1fr;gap:10px">'
    + each(f'<article style="{CARD}grid-area:{{row}}/{{column}}"><b>{{t}}</b><p>{{s}}</p></article>', 8),
    "cards in named places of a grid": TITLE
    + '<main style="display:grid;gap:10px">'
    + each(f'<p style="{CARD}grid-area:{{row}}/{{column}}">{{s}}</p>', 10),
    "a wall of cards that a script packs": TITLE
    + '<main style="position:relative">'
    + each(f'<article style="{CARD}position:absolute;width:268px"><b>{{t}}</b><p>{{s}}</p></article>', 8)
    + WALL,
    "a long list that is drawn on demand": TITLE
    + '<main style="position:relative;height:360px;overflow:auto">'
    + each('<p style="position:absolute;left:0;right:0;height:30px;top:calc({n}*30px)">{s}</p>', 30),
    "events placed in a calendar": TITLE
    + '<main style="position:relative;height:360px;background:repeating-linear-gradient(#ccc 0 1px,#fff 1px 40px)">'
    + each('<time style="position:absolute;top:calc({n}*40px)">1{n}:00</time>', 9)
    + each(
        f'<div style="{CARD}position:absolute;left:calc({{column}}*170px - 90px);top:calc({{n}}*37px);width:160px;'
        'height:56px"><b>Trip to {t}</b><p>1{n}:00 to 1{n}:45</p></div>',
        8,
    ),
    "a bar chart that is the whole page": TITLE
    + '<svg width="540" height="370">'
    + each(
        '<g transform="translate(0 0)" style="translate:0 calc({n}*30px)"><text x="100" y="18" text-anchor="end">{t}'
        '</text><rect x="110" width="2{n}0" height="22" fill="teal"/><text x="470" y="18">1{n}4</text></g>',
        10,
    )
    + "</svg>",
    "pins on a plan of the streets": TITLE
    + f'<p>{SENTENCES[0]}</p><main style="position:relative;height:300px;background:'
    "linear-gradient(#0000 70px,#999 0 82px,#0000 0 190px,#999 0 200px,#0000 0),"
    'linear-gradient(90deg,#dec 120px,#999 0 134px,#dec 0 390px,#999 0 400px,#dec 0)">'
    + each('<b style="position:absolute;left:calc({n}*47px + 90px);top:calc({n}*44px + 9px)">{t}</b>'),
    "plain text with its own line breaks": '<pre style="font-size:13px">'
    + "\n\n".join(f"{sentence[:44]}\n{sentence[44:].strip().lower()}" for sentence in SENTENCES),
    "an indented list without bullets": TITLE + each('<p style="margin-left:32px;font-size:13px">{s}</p>'),
    "definitions pulled up beside their terms": "<dl>"
    + each('<dt style="margin-top:9px">{t}</dt><dd style="margin:-24px 0 0 120px">Boats sail from pier {n}</dd>', 10),
    "columns with rules": each(
        '<section style="columns:4;column-rule:1px solid;margin:9px;font:12px Arial">{s} {s} {s} {s}</section>', 3
    ),
    "squared paper": '<body style="background:repeating-linear-gradient(#ccd 0 1px,#0000 1px 31px),'
    'repeating-linear-gradient(90deg,#ccd 0 1px,#0000 1px 31px)">' + TITLE + each('<p style="margin:30px">{s}</p>', 3),
    "bands of colour": '<body style="min-height:420px;background:linear-gradient(#bcd 120px,#fff 0 340px,#eee 0)">'
    + TITLE
    + each("<p>{s}</p>"),
    "a menu with a line about each dish": TITLE
    + each('<p><b>Smoked fish from {t}</b></p><p style="margin-bottom:9px">with rye bread and butter</p>'),
    "floats that the next row clears": each(
        '<p style="float:left;clear:both;width:270px">{s}</p><p style="float:right;width:270px">{s}</p>'
    ),
    "messages cut by an ellipsis": each(
        '<p style="width:300px;height:28px;white-space:nowrap;overflow:hidden;text-overflow:ellipsis;'
        'text-transform:lowercase">{s}</p>',
        12,
    ),
    "a table of fixed columns": '<table style="table-layout:fixed;width:420px;border-collapse:collapse">'
    + each('<tr style="height:30px;border-bottom:1px solid"><td>{t} pier<td>Sails daily<td>1{n}:40<td>Open', 10),
    "overlays on a banner": '<main style="position:relative;height:420px;background:linear-gradient(#9cf,#fd9)">'
    '<b style="position:absolute;top:9px;left:20px">Harbour ferries</b>'
    '<h1 style="position:absolute;top:110px;left:20px">Sail with us today</h1>'
    f'<p style="position:absolute;top:160px;left:20px;width:330px">{SENTENCES[0]}</p>'
    '<a style="position:absolute;top:230px;left:20px">Book a seat</a>'
    '<small style="position:absolute;bottom:9px;right:9px">Photograph of the bay</small>',
}
