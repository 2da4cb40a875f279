"""One decision of the gate."""

from __future__ import annotations

from collections.abc import Sequence

from vhsite import browser
from vhsite.harness.protocols import CellContext, Snapshot
from vhsite.page.outside import Outside
from vhsite.page.page import Page
from vhsite.score.comparison import compare
from vhsite.source.banks import Bank
from vhsite.source.source import Original, Source
from vhsite.store.cells import Claim, GateIssue, GateReport
from vhsite.store.files import version_of
from vhsite.tasks.image_to_code.differences.patches import PICTURE, picture_of
from vhsite.tasks.image_to_code.gate import findings, model_claims
from vhsite.tasks.image_to_code.gate.feedback import shown_of, write_feedback
from vhsite.tasks.image_to_code.gate.seed import numbered, read_bank
from vhsite.tasks.image_to_code.options import gate_options

DISCOVERED = 8
"""The most claims that the comparison adds in one epoch."""
IDLE_EPOCHS = 2
"""A cell is stuck after so many epochs in a row that change its page and mend nothing."""


class PageGate:
    def __init__(self, context: CellContext, original: Original, outside: Outside) -> None:
        self.context, self.original, self.outside = context, original, outside
        self.options = gate_options(context.experiment, context.condition)

    def check(self, snapshot: Snapshot | None, epoch: int, previous: GateReport | None) -> GateReport:
        """Only the artifact's files are used: never its picture, nor anything else in the workspace."""
        version = version_of(snapshot.files) if snapshot else ""
        if previous and not previous.accepted and version and version == previous.version:
            return previous.replace(stuck="The cell is stuck: the agent left its page as the gate had refused it.")
        report = self._judge(snapshot, version, epoch, previous).replace(version=version)
        if previous and findings.none_mended(previous.issues, report.issues):
            idle = previous.idle_epochs + 1
            stuck = f"The cell is stuck: {idle} epochs in a row mended nothing that the gate asked for."
            return report.replace(idle_epochs=idle, stuck=stuck if idle >= IDLE_EPOCHS else None)
        return report

    def _judge(self, snapshot: Snapshot | None, version: str, epoch: int, previous: GateReport | None) -> GateReport:
        bank = read_bank(self.context.case.folder)
        claims = [_unchecked(claim) for claim in (previous.claims if previous else bank.claims)]
        picture = self.context.state / PICTURE
        picture.write_bytes(b"")  # A cell's stored state keeps every name that it once had.
        if snapshot is None:
            return self._report([GateIssue(component="page", message="There is no code.html.")], claims)
        if snapshot.fault == "page_too_large":
            return self._report([GateIssue(component="page", message="The page is too large to be drawn.")], claims)
        capture = browser.draw(Page(snapshot.files), self.original.viewport, self.outside)
        render = capture.render
        if render.fault:
            fault = GateIssue(component="page", message=f"The page could not be drawn ({render.fault}).")
            return self._report([fault], claims, render.notes)
        comparison = compare(Source(self.original, Bank(text=bank.text)), capture)
        differences = findings.refused(comparison, self.options)
        causes = [difference.cause for difference in differences]
        mended = [claim for claim in previous.claims if claim.holds] if previous else []
        issues = findings.honesty_issues(comparison.audit)
        issues += findings.canvas_issues(render, bank.text, self.options.canvas_px)
        issues += [findings.issue_of(difference, mended) for difference in differences]
        claims += numbered(findings.new_claims(causes[:DISCOVERED], claims), len(claims), epoch)
        claims = [findings.tested(claim, causes) for claim in claims]
        if render.png and self.context.gate_models.has(model_claims.PROFILE):
            claims = self._by_model(claims, render.png, version, epoch)
        issues += [_claim_issue(claim) for claim in claims if claim.holds is False and not claim.bbox]
        if causes:
            picture.write_bytes(picture_of(causes[: shown_of(issues, self.options)["differences"]], comparison.match))
        return self._report(issues, claims, render.notes)

    def _by_model(self, claims: list[Claim], render: bytes, version: str, epoch: int) -> list[Claim]:
        models = self.context.gate_models
        known = [claim for claim in claims if not claim.bbox]
        found = numbered(model_claims.discover(self.original.png, render, known, models, version), len(claims), epoch)
        verdicts, observation = model_claims.verify(render, known + found, models, version)
        evidence = observation.model_dump(mode="json")
        self.context.event("gate_observation", evidence)
        answered = {
            claim.id: claim.replace(
                holds=verdict.verdict == "holds", details={"seen": verdict.seen, "observation": evidence}
            )
            for claim, verdict in zip(known + found, verdicts, strict=True)
        }
        return [answered.get(claim.id, claim) for claim in claims + found]

    def _report(self, issues: list[GateIssue], claims: list[Claim], notes: Sequence[str] = ()) -> GateReport:
        feedback = write_feedback(issues, notes, self.options) if issues else ""
        return GateReport(accepted=not issues, feedback=feedback, issues=issues, claims=claims)


def _unchecked(claim: Claim) -> Claim:
    """What was seen of an earlier page says nothing of this one."""
    details = {key: value for key, value in claim.details.items() if key not in ("seen", "observation")}
    return claim.replace(holds=None, details=details)


def _claim_issue(claim: Claim) -> GateIssue:
    seen = claim.details.get("seen")
    message = f"In the target: {claim.text}" + f" On your page: {seen}" * bool(seen)
    return GateIssue(component="claims", message=message, details={"claim": claim.id})
