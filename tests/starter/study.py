"""Follows the tutorial with made-up secrets, a private case and a live upload, and searches folders for them."""

import io
import json
import re
import subprocess

from PIL import Image, ImageDraw, ImageStat

from tests.harness.lab import until
from tests.live.served import LiveServer
from tests.support.command import in_process as vhsite
from tests.support.standin import StandIn
from tests.support.standin.reading import Refusal
from vhsite.store.files import read_files

SECRETS = ("tenant7Qx4431", "opensesame", "wombat-Key-9931", "marmot55token")
PRIVATE_WORDS = ("quillfeather", "zanzibar")
PRIVATE_COLOUR = (255, 170, 255)
"""The background of the private case, of the upload, and of every page that is made of them."""

EXPERIMENT = """
[models.agent]
provider = "openai"
model = "gpt-5"
base_url = "{url}/tenant7Qx4431/v1"
extra_body = {{ authorization = "opensesame", routing = [{{ via = "wombat-Key-9931", weight = 7351 }}] }}

[conditions.direct]
extends = "L1_direct_api"

[conditions.mine]
controller = "command"
command = ["{{python}}", "generate.py", "{{case}}", "--auth=marmot55token"]
gate = true
"""
PAGE = "<body style='margin:0;background:rgb{colour}'><p style='margin:20px;font:24px sans-serif'>{text}</p></body>"
PAGES = {
    "home": PAGE.format(colour=(255, 255, 255), text="Harbour timetable"),
    "payroll": PAGE.format(colour=PRIVATE_COLOUR, text="Quillfeather owes <img src='//x.invalid/zanzibar.png'>"),
}
GENERATE = f"import sys; print(sys.argv, file=sys.stderr); print({PAGES!r}[sys.argv[1]])"


def screenshot(text, colour, width=320):
    picture, saved = Image.new("RGB", (width, 160), colour), io.BytesIO()
    ImageDraw.Draw(picture).text((20, 20), text, fill="black", font_size=24)
    picture.save(saved, "PNG")
    return saved.getvalue()


def git(folder, *words):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


def start_project(folder):
    """`folder/study`, with `folder/remote.git` as its remote."""
    project = folder / "study"
    vhsite("init", project)
    git(folder, "init", "--bare", "-b", "main", "remote.git")
    git(project, "init", "-b", "main")
    git(project, "remote", "add", "origin", folder / "remote.git")
    return project


def run_study(project, *, private_case=True):
    """Make the run `week-1`. The provider refuses its first call in words that repeat the request's settings."""
    shots = project.parent
    (shots / "home.png").write_bytes(screenshot("Harbour timetable", "white"))
    vhsite("case", "add", shots / "home.png", cwd=project)
    if private_case:
        (shots / "payroll.png").write_bytes(screenshot("Quillfeather earns Zanzibar", PRIVATE_COLOUR, 384))
        vhsite("case", "add", shots / "payroll.png", "--private", "--title", "Zanzibar", cwd=project)

    def answer(seen):
        if len(model.requests) == 1:
            echoed = {name: seen.body[name] for name in ("authorization", "routing")}
            raise Refusal(f"No route {seen.server} for {json.dumps(echoed)}", 403)
        return PAGES["payroll" if seen.images[0].size[0] == 384 else "home"]

    with StandIn(answer) as model:
        (project / "experiment.toml").write_text(EXPERIMENT.format(url=model.url))
        (project / "generate.py").write_text(GENERATE)
        command = ["run", "experiment.toml", "--confirm", "--run-id", "week-1", "--workers", "1"]
        vhsite(*command, cwd=project, env=model.environment(), code=1)
        vhsite(*command, "--resume", cwd=project, env=model.environment())


def upload_to_live_view(project):
    """Run an upload in the live view, and give the run's id and the live view's page of its case."""
    live = LiveServer(project, devset=project / "devset")
    with live.running():
        token = re.search(r'name="token" value="(.*?)"', live.send("GET", "/")[1])[1]
        parts = {
            'name="token"': token.encode(),
            'name="condition"': b"screenshot",
            'name="upload"; filename="mine.png"': screenshot("Zanzibar letter", PRIVATE_COLOUR),
        }
        fields = (f"--cut\r\nContent-Disposition: form-data; {key}\r\n\r\n".encode() + parts[key] for key in parts)
        body = b"\r\n".join([*fields, b"--cut--\r\n"])
        _, address = live.send("POST", "/runs", body, Content_Type="multipart/form-data; boundary=cut")
        until(lambda: "Open the result" in live.send("GET", address)[1])
        return address.rpartition("/")[2], live.send("GET", f"/site{address}/cases/mine/index.html")[1]


def leaks(folder):
    """Each secret, private word and private picture under a folder, with the file that holds it."""
    found = set()
    for name, data in read_files(folder).items():
        if name.endswith((".png", ".webp")):
            median = ImageStat.Stat(Image.open(io.BytesIO(data)).convert("RGB")).median
            if all(abs(seen - private) < 20 for seen, private in zip(median, PRIVATE_COLOUR, strict=True)):
                found.add(("pixels", name))
        elif not name.startswith(("static/", ".git/")):
            found |= {(word, name) for word in (*SECRETS, *PRIVATE_WORDS) if word.lower().encode() in data.lower()}
    return found
