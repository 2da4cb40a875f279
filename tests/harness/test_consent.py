"""A run may come from anyone, so it cannot choose where the user's key is sent."""

import pytest

from tests.harness.lab import JUDGED, Lab, counts_up
from tests.support.standin import StandIn
from vhsite.errors import VhsiteError
from vhsite.models.providers import catalog, credentials
from vhsite.store.experiment import ModelProfile


@pytest.fixture
def server(monkeypatch):
    """The stand-in, taken for another machine."""
    monkeypatch.setattr(catalog, "_LOOPBACK", ())
    with StandIn(counts_up) as standin:
        yield standin


@pytest.fixture
def lab(tmp_path, server):
    lab = Lab(tmp_path, a=1)
    lab.env |= server.environment() | {"VHSITE_CACHE_DIR": str(tmp_path / "its maker")}
    return lab


def test_a_run_from_elsewhere_is_resumed_only_once_the_user_names_its_server(lab, server):
    address = f"--set=models.agent.base_url={server.url}"
    lab.vhsite(*lab.start("asker"), address, "--confirm", "--max-cost", "0.001", code=1)
    lab.resume("--confirm", "--max-cost", "0.002", code=1)
    lab.env["VHSITE_CACHE_DIR"] = str(lab.folder / "another user")
    assert "would send your key" in lab.resume("--confirm", "--max-cost", "5", code=2).stderr
    assert not server.answered
    lab.resume(address, "--confirm", "--max-cost", "5")
    assert server.answered and lab.run.complete


def test_a_judge_from_elsewhere_is_called_only_once_the_user_names_its_server(lab, server):
    address = f"--set=models.judge.base_url={server.url}"
    lab.vhsite(*lab.start(), *JUDGED, address, "--confirm")
    calls = len(server.answered)
    lab.env["VHSITE_CACHE_DIR"] = str(lab.folder / "another user")
    again = ("reevaluate", "--run", "r", "--set=models.judge.max_tokens=99", "--workers", "1", "--confirm")
    assert "would send your key" in lab.vhsite(*again, code=2).stderr
    assert len(server.answered) == calls
    lab.vhsite(*again, address)
    assert len(server.answered) > calls


def test_a_region_cannot_name_another_host():
    with pytest.raises(VhsiteError, match="its region must be a name"):
        credentials.check("agent", ModelProfile(provider="bedrock", model="claude-haiku-5-5", region="x.invalid/"))
