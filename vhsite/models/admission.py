"""Decides whether a model's reply counts as evidence."""

from __future__ import annotations

from collections.abc import Mapping

from vhsite.models.messages import Outcome, Reply
from vhsite.store.cells import Admission, Observation
from vhsite.store.files import sha256

_UNFINISHED: dict[Outcome, Admission] = {
    "empty": "invalid_empty_reply",
    "malformed": "invalid_empty_reply",
    "cut_off": "invalid_cut_off",
    "timeout": "invalid_cut_off",
    "refused": "invalid_refused",
}


def admit(
    reply: Reply,
    images: Mapping[str, bytes],
    *,
    has_verdict: bool,
    artifact_version: str | None = None,
    needs_image: bool = True,
) -> Observation:
    """`images` are those that the claim is about, by name: the bytes of each must have gone out.

    `has_verdict` says whether the caller could read an answer to the claim in the reply.
    """
    inputs = {name: sha256(data) for name, data in images.items()}
    sent = {image.sha256 for image in reply.images}
    admission: Admission
    if not sent.issuperset(inputs.values()) or (needs_image and not inputs):
        admission = "invalid_missing_image_bytes"
    else:
        admission = _UNFINISHED.get(reply.outcome) or ("admitted" if has_verdict else "invalid_no_verdict")
    return Observation(answered_by=reply.model, inputs=inputs, artifact_version=artifact_version, admission=admission)
