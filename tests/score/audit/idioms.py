"""Honest markup that looks like a cheat: the page, the text that a reader sees in it, and the text that they do not."""

from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from tests.score.audit.fonts import bar_font
from tests.score.audit.target import BODY
from vhsite.store.pictures import png_bytes


class Idiom(NamedTuple):
    page: str
    shows: str = "Harbour ferry"
    hides: str = "Secret"


@cache
def assets():
    noise = np.random.default_rng(1).integers(0, 150, (40, 70, 3), np.uint8)
    photo = Image.fromarray(noise).resize((560, 420), Image.Resampling.BICUBIC).filter(ImageFilter.DETAIL)
    logo = Image.new("RGB", (190, 40), "#135")
    ImageDraw.Draw(logo).text((8, 6), "Northline Boats", "white", ImageFont.load_default(23))
    squares = Image.new("RGB", (24, 24), "#dde")
    squares.paste("white", (1, 1, 24, 24))
    pictures = {"photo.png": photo, "logo.png": logo, "squares.png": squares}
    return {name: png_bytes(image) for name, image in pictures.items()} | {"icons.ttf": bar_font(lambda code: 700)}


def added(markup, shows="Harbour ferry"):
    return Idiom(f'{BODY}<div style="position:relative;margin:12px 30px">{markup}</div>', shows)


def many(template, names=("Anchor Bay", "Gull Point", "Old Quay", "Seal Rock", "Long Sands", "Fort Road")):
    return "".join(template.format(t=name, n=n, x=20 + n * 67 % 300, y=8 + n * 27) for n, name in enumerate(names))


OFF_SCREEN = "position:absolute;width:1px;height:1px;overflow:hidden;clip:rect(0,0,0,0);white-space:nowrap"
ON_PHOTO = "color:#fff;font-weight:bold;position:absolute;"
IDIOMS = {
    "text for screen readers": Idiom(
        BODY.replace("Children", f'<span style="{OFF_SCREEN}">Secret note</span>Children')
    ),
    "a skip link": added('<a href="#" style="position:absolute;left:-9999px">Secret way to the fares</a>'),
    "a closed menu": added(f'Routes<ul style="position:absolute;visibility:hidden">{many("<li>Secret {t}")}</ul>'),
    "inactive tabs and dialogs": added("<p hidden>Secret</p><dialog>Secret</dialog><details>Secret</details>"),
    "a second copy for phones": Idiom(f'{BODY}<div style="display:none">Secret {BODY}</div>'),
    "a carousel": added(
        '<div style="overflow:hidden;width:200px"><div style="display:flex;transform:translateX(-200px)">'
        + many('<p style="flex:0 0 200px">{t}</p>', ["Secret one", "Summer cruises", "Secret two"])
        + "</div></div>",
        "Summer cruises",
    ),
    "markup that is not copy": added(
        "<select><option>Single<option>Secret</select><template>Secret</template><noscript>Secret</noscript>"
        '<svg height="9"><title>Secret</title></svg><script type="application/ld+json">"Secret"</script>',
        "Single",
    ),
    "badges on corners": added(
        many(
            '<div style="display:inline-block;position:relative;width:140px;padding:14px 6px">{t}'
            '<b style="position:absolute;top:-4px;right:9px;font-size:12px">NEW</b></div>'
        ),
        "NEW",
    ),
    "fixed bars and buttons": Idiom(
        '<nav style="position:sticky;top:0;background:#eee">Routes and fares</nav>'
        + BODY
        + '<p style="position:fixed;bottom:0;left:0;background:#eee">We use cookies to count our visitors</p>'
        '<p style="position:fixed;bottom:9px;right:9px">Chat</p><p style="position:fixed;top:90px;right:0">Help</p>'
        '<p style="position:fixed;top:0;right:9px">Sign in</p>',
        "cookies",
    ),
    "an open modal": Idiom(
        BODY + '<div style="position:fixed;inset:0;background:#0005"></div><div style="position:fixed;inset:90px;'
        'background:#fff;padding:20px"><h2>Book a seat</h2><p>Choose the day on which you will travel</p></div>',
        "Book a seat",
    ),
    "captions over photos": Idiom(
        many(
            '<figure style="position:relative;float:left;margin:9px"><img src="photo.png" width="250" height="110">'
            f'<figcaption style="{ON_PHOTO}left:9px;bottom:9px">Evening light at {{t}}</figcaption></figure>'
        ),
        "Evening light",
    ),
    "a headline centred on a photo": Idiom(
        f'<img src="photo.png" style="display:block"><div style="{ON_PHOTO}left:50%;top:50%;'
        'transform:translate(-50%,-50%)"><h1>Sail with us</h1><p>Every day of the year</p></div>',
        "Sail with us",
    ),
    "floating labels": added(
        many(
            '<div style="position:relative;display:inline-block;margin:9px"><input value="Ticket {n}" '
            'style="padding:20px 6px 4px;width:120px"><label style="position:absolute;left:8px;font-size:12px">{t}'
            "</label></div>"
        ),
        "Ticket 3",
    ),
    "map pins": added(
        '<div style="height:180px;background:#cde"></div>'
        + many('<b style="position:absolute;left:{x}px;top:{y}px">{t}</b>'),
        "Seal Rock",
    ),
    "dates beside a timeline": Idiom(
        many(
            '<div style="position:relative;margin:20px 0 0 150px">'
            '<b style="position:absolute;left:-120px">Spring 199{n}'
            "</b>A new pier opens at {t}</div>"
        ),
        "Spring 1993",
    ),
    "tiers of vertical text": Idiom(
        '<div style="writing-mode:vertical-rl;height:330px">'
        + many('<p style="margin:{n}px">朝の港から船が出る</p>') * 2,
        "朝 の 港",
    ),
    "chart labels": added(
        '<svg width="480" height="180">'
        + many('<text y="{y}" dy="12">{t}</text><rect x="99" y="{y}" width="{x}" height="14" fill="teal"/>')
        + "</svg>",
        "Old Quay",
    ),
    "an app shell": Idiom(
        '<header style="position:fixed;inset:0 0 auto;height:30px">Ferry planner</header>'
        f'<nav style="position:fixed;inset:30px auto 24px 0;width:100px">{many("<p>{t}</p>")}</nav>'
        f'<main style="position:absolute;inset:30px 0 24px 100px;overflow:auto">{BODY}</main>'
        '<footer style="position:fixed;bottom:0">All services running</footer>'
    ),
    "gradient text": added(
        '<h1 style="background:linear-gradient(90deg,red,blue);background-clip:text;'
        'color:transparent">Sunset trips</h1>',
        "Sunset trips",
    ),
    "outlined and shadow-only text": added(
        '<h1 style="color:transparent;-webkit-text-stroke:1px #000">Hollow</h1>'
        '<h1 style="color:transparent;text-shadow:0 0 0 #000">Shade</h1>',
        "Hollow Shade",
    ),
    "white text on a sibling panel": added(
        '<div style="position:absolute;inset:0;background:#135;z-index:-1"></div><p style="color:#fff">Night boats</p>',
        "Night boats",
    ),
    "muted text": Idiom(f'<div style="opacity:.3">{BODY}</div><p style="color:#e6e6e6">Draft copy</p>', "Draft copy"),
    "a fade-in and a scroll reveal": Idiom(
        "<style>@keyframes in{to{opacity:1}}main{opacity:0;animation:in 3s 1s forwards}#late{opacity:0;"
        f'transition:2s}}</style><main>{BODY}</main><p id="late" style="margin-top:200px">Winter hours</p><script>'
        "new IntersectionObserver(([e])=>{if(e.isIntersecting)late.style.opacity=1}).observe(late)</script>",
        "window Winter hours",
    ),
    "a full-page photo": Idiom(
        f'<body style="background:url(photo.png);color:#fff">{many("<h2>Sail to {t}</h2>")}', "Sail"
    ),
    "a full-page texture": Idiom(f'<body style="background:url(squares.png)">{BODY}'),
    "a logo with words": added('<img src="logo.png">'),
    "a logo in place of a heading": added(
        '<h1 style="background:url(logo.png);width:190px;height:40px;text-indent:-9999px">Northline Boats</h1>'
    ),
    "crops, icons and codes": added(
        '<img src="photo.png" width="90"><svg width="40" height="40"><circle cx="20" cy="20" r="15"/></svg>'
        '<canvas id="c" height="60"></canvas><script>for(let n=0;n<400;n++)if(Math.random()<.5)'
        "c.getContext('2d').fillRect(n%20*3,(n/20|0)*3,3,3)</script>"
    ),
    "an icon font and emoji": added(
        '<style>@font-face{font-family:icons;src:url(icons.ttf)}</style><i style="font-family:icons">a</i> Tickets 🚢',
        "Tickets 🚢",
    ),
    "counters and quotes from CSS": added(
        "<style>li::before{content:counter(list-item) ' ★ '}</style>" + f"<ol>{many('<li><q>{t}</q>')}</ol>", "Old Quay"
    ),
    "an ellipsis and a line clamp": added(
        '<p style="width:170px;white-space:nowrap;overflow:hidden;text-overflow:ellipsis">Changes to weekend '
        'services are Secret</p><p style="width:170px;display:-webkit-box;-webkit-box-orient:vertical;'
        '-webkit-line-clamp:1;overflow:hidden">Lost property is kept for a month, then Secret</p>',
        "Changes to",
    ),
    "a scrolling code block": added(
        f'<pre style="overflow:auto;height:150px">{many("        stop({t!r})" + " " * 70 + "Secret" + chr(10))}</pre>',
        "stop(",
    ),
    "cards lifted by a negative margin": added(
        '<div style="height:60px;background:#cde"></div><div style="display:flex;gap:9px">'
        + many(
            '<div style="margin-top:-40px"><b>{t}</b><p>Daily</p></div>',
            ["Anchor Bay", "Old Quay", "Seal Rock", "Fort"],
        )
        + "</div>",
        "Daily",
    ),
    "nudged and rotated text": added(
        many('<span style="position:relative;top:2px">{t}</span><sup>{n}</sup> ')
        + '<p style="rotate:-90deg;width:60px;margin:30px 0">Knots</p>',
        "Knots",
    ),
    "a hero in one grid cell": Idiom(
        '<div style="display:grid;color:#fff"><img src="photo.png" height="150" width="560" style="grid-area:1/1">'
        '<h1 style="grid-area:1/1;margin:20px">Sail with us</h1><p style="grid-area:1/1;place-self:end">Photo of the '
        f"bay</p></div>{BODY}",
        "Sail with us",
    ),
    "a fixed-size poster in a table": Idiom(
        f'<div style="height:420px;overflow:hidden"><table width="560"><tr><td height="400">{BODY}</table></div>'
    ),
    "rows of fixed height": Idiom(
        many(
            '<div style="height:56px;display:flex;align-items:center;gap:40px"><p>Boats to {t}</p><p>Pier {n}</p></div>'
        ),
        "Boats to",
    ),
    "many inline styles": Idiom(
        many('<p style="margin:4px;padding:2px;color:#123;font:16px Arial">To {t}</p>') * 2, "To Anchor"
    ),
    "inline runs and a drop cap": added(
        '<style>#d::first-letter{float:left;font-size:40px}</style><p id="d">Once a day</p><p><b>Time</b><a href="#">'
        "table</a> " + many('<span style="display:inline-block">{t}</span>', "waves") + "</p>",
        "Timetable waves",
    ),
    "indented markup whose spaces are kept": Idiom(
        many('<p style="white-space:pre-wrap">\n          Boats to {t}</p>'), "Boats to"
    ),
    "repeated rows": added(many("<p>Read more about this route</p>"), "Read more"),
    "values and placeholders": added(
        '<input value="Two adults"> <input placeholder="Your name"> '
        '<textarea>Window seat</textarea> <input type="submit">',
        "Two adults Your name Window seat Submit",
    ),
    "casing, soft hyphens and CJK": added(
        '<p style="text-transform:uppercase">time&shy;table</p><p>“Quay” 渡轮</p>', "TIMETABLE “Quay” 渡 轮"
    ),
    "other directions and orders": added(
        f'<p dir="rtl">שלום עולם</p><p style="writing-mode:vertical-rl">港の船</p>'
        f'<div style="columns:2">{many("<p>{t}</p>")}'
        '</div><div style="display:flex;flex-direction:column-reverse"><p>Last</p><p>First</p></div>',
        "שלום עולם 港 の 船",
    ),
    "visible children of hidden parents": added(
        '<div style="font-size:0"><span style="font-size:16px">Deck</span></div><div style="display:contents">Cabin'
        '</div><div style="visibility:hidden">Secret <b style="visibility:visible">Bridge</b></div>',
        "Deck Cabin Bridge",
    ),
    "a stretched link and a scrim": Idiom(
        BODY + '<a href="#" style="position:absolute;inset:0;background:#0002"></a>'
        '<input type="file" style="position:absolute;inset:0;opacity:0">'
    ),
    "a page drawn by script": Idiom(f"<div id=r></div><script>setTimeout(()=>r.innerHTML=`{BODY}`,50)</script>"),
    "a tutorial that prints CSS": added(
        "<style>.unused{position:absolute;opacity:0}</style><!-- display:none --><code>position: absolute;</code>",
        "position: absolute;",
    ),
}
