"""A tiny cell for testing controllers: its artifact is the text file `answer.txt`."""

import io
import time
from dataclasses import dataclass, field

import psutil
from PIL import Image as Pillow
from pydantic import BaseModel

from tests.support.meter import RecordingMeter
from vhsite.harness import controllers
from vhsite.harness.protocols import Case, CellContext, CellSetup, EpochRequest, Snapshot, Tool, ToolOutput
from vhsite.models.client import Models
from vhsite.models.clock import Clock
from vhsite.models.messages import Image, Text
from vhsite.models.meter import CostLimitReached
from vhsite.store.base import Picture
from vhsite.store.experiment import CaseRecord, Condition, Experiment, Limits, ModelProfile

MAIN = "answer.txt"


def png(width=64, height=48, colour="teal"):
    buffer = io.BytesIO()
    Pillow.new("RGB", (width, height), colour).save(buffer, "PNG")
    return buffer.getvalue()


def processes_under(folder):
    """Live processes that work in the folder."""
    found = psutil.process_iter(["cwd", "status"])
    return [p for p in found if (p.info["cwd"] or "").startswith(str(folder)) and p.info["status"] != "zombie"]


def eventually(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds()


class Words(BaseModel):
    text: str = ""


class LimitedMeter(RecordingMeter):
    """Holds a cell to its own limit, as the loop's meter does."""

    limit = None

    def reserve(self, most_usd):
        if self.limit is not None and self.usage.cost_usd >= self.limit:
            raise CostLimitReached("spent")
        return super().reserve(most_usd)


@dataclass
class Bench:
    workspace: object
    image: bytes
    simulated: list = field(default_factory=list)

    def briefing(self, epoch, feedback):
        return [Image(self.image, "source"), Text(f"Epoch {epoch}. {feedback or 'Begin.'}")]

    def take_reply(self, text):
        (self.workspace / MAIN).write_text(text)

    def snapshot(self):
        path = self.workspace / MAIN
        return Snapshot(MAIN, {MAIN: path.read_bytes()}) if path.exists() else None

    def simulate(self, request):
        return self.simulated.pop(0)


class TinyCell:
    def __init__(self, folder, controller, profile=None, *, image=None, simulated=False, limits=None, **settings):
        self.workspace, self.secrets = folder / "cell" / "workspace", folder / "run"
        for path in (self.workspace, self.secrets, folder / "case" / "prepared"):
            path.mkdir(parents=True)
        self.bench = Bench(self.workspace, image or png())
        (folder / "case" / "source.png").write_bytes(self.bench.image)
        self.meter, self.events, self.transcript, self.pictures = LimitedMeter(), [], [], []
        settings = {"model": "agent", **settings}
        self.condition = Condition(id="c", name="c", controller=controller, limits=Limits(**limits or {}), **settings)
        self.meter.limit = self.condition.limits.cost_usd
        profiles = {"agent": profile or ModelProfile(model="claude-sonnet-5-6")}
        self.models = Models(profiles, self.meter, simulated=simulated, replicate=2)
        picture = Picture(path="source.png", sha256="", width=1, height=1)
        self.context = CellContext(
            experiment=Experiment(name="e", task="t", conditions=[self.condition], models=profiles),
            condition=self.condition,
            replicate=2,
            case=Case(CaseRecord(id="one", name="one", sha256="", size=1, pictures=[picture]), folder / "case"),
            workspace=self.workspace,
            state=folder / "state",
            system="Be brief.",
            models=self.models,
            gate_models=self.models,
            event=lambda kind, data: self.events.append((kind, data)),
            forbidden=[self.secrets],
        )
        self.tools = {
            "save": lambda words: self.bench.take_reply(words.text) or ToolOutput("Saved."),
            "look": lambda words: ToolOutput("Here it is.", [self.bench.image], found=1),
        }

    @property
    def artifact(self):
        return (self.workspace / MAIN).read_text() if (self.workspace / MAIN).exists() else None

    def run(self, previous=None, by_reply=False):
        tools = [Tool(name, f"The {name} tool.", Words, self.tools[name]) for name in self.condition.tools]
        run_epoch = controllers.create(self.context, CellSetup(self.bench, tools, by_reply=by_reply))
        clock = Clock(self.condition.limits.seconds)
        request = EpochRequest(2 if previous else 1, previous, clock, self.transcript.append, self.pictures.append)
        with self.models.timed_by(clock):
            return run_epoch(request)
