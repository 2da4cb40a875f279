"""The `agent_sdk` controller: the Claude Agent SDK's own loop, with its native tools held to the workspace."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import claude_agent_sdk as sdk

from vhsite.errors import InfrastructureError
from vhsite.harness.controllers import sandbox, toolserver
from vhsite.harness.controllers.attendance import Attendance
from vhsite.harness.controllers.conversation import briefing, why_no_artifact
from vhsite.harness.controllers.relay import Relay
from vhsite.harness.controllers.toolserver import ToolServer
from vhsite.harness.protocols import CellContext, CellSetup, EpochOutcome, EpochRequest
from vhsite.models import images
from vhsite.models.messages import Image, Request
from vhsite.models.outgoing import image_parts
from vhsite.models.providers.claude import wire_part
from vhsite.redaction import without_paths

INTERRUPT_SECONDS = 2.0
STARTUP_SECONDS = 300.0
_POLL_SECONDS = 0.05
_PREFIX = f"mcp__{toolserver.NAME}__"
# Bare "Read" or "Write" would reach outside the workspace. An Edit rule covers Write too.
_RULES = {"Read": "Read(./**)", "Write": "Edit(./**)", "Edit": "Edit(./**)", "Bash": "Bash"}
_SWITCHES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "ENABLE_TOOL_SEARCH": "false",
    # The relay retries, and the epoch's clock is the only one.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_ENABLE_STREAM_WATCHDOG": "0",
    "API_FORCE_IDLE_TIMEOUT": "0",
    **dict.fromkeys(("API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS", "MCP_TOOL_TIMEOUT"), "86400000"),
}


@dataclass(frozen=True)
class AgentSdk:
    context: CellContext
    setup: CellSetup

    def run_epoch(self, turn: EpochRequest) -> EpochOutcome:
        with sandbox.scratch() as folder, self.context.models.timed_by(turn.clock):
            attendance = Attendance(self.context, self.setup, turn, folder)
            relay = attendance.relay(partial(self._check, attendance))
            relay.keeps_alive = False  # The CLI waits for as long as it takes, and must see the status of a late error.
            with relay.serving() as url:
                anyio.run(_Session(self.context, self.setup, turn, folder, relay, url, attendance.server).run)
            outcome = attendance.finish(relay, failed=True)
        if outcome.ended == "unknown":
            raise InfrastructureError("The Agent SDK's CLI stopped before the agent had finished.")
        if self.setup.by_reply and relay.last and relay.last.outcome in ("ok", "cut_off"):
            self.setup.workbench.take_reply(relay.last.text)
            outcome = replace(outcome, closing="")
        reason = why_no_artifact(self.setup, outcome.tool_calls) if outcome.ended == "natural" else None
        return replace(outcome, unavailable=reason)

    def _check(self, attendance: Attendance, request: Request) -> None:
        """Raise if the agent would work without its tools or its sandbox."""
        offered = {*self.context.condition.native_tools, *(_PREFIX + tool.name for tool in self.setup.tools)}
        if not attendance.log.calls and (missing := offered - {tool.name for tool in request.tools}):
            raise InfrastructureError(f"The agent started without {', '.join(sorted(missing))}: a tool server is down.")
        attendance.server.check()
        for call in attendance.log.calls:
            if call.is_error and sandbox.FAILED.match(call.result):
                raise InfrastructureError(call.result[:200])


@dataclass
class _Session:
    """One run of the CLI. How it ended is left on the relay."""

    context: CellContext
    setup: CellSetup
    turn: EpochRequest
    folder: Path
    relay: Relay
    url: str
    server: ToolServer

    def __post_init__(self) -> None:
        self.profile = self.relay.profile
        limits = images.limits(self.profile, conversation=True)
        self.opening = [
            wire_part(part)
            for block in briefing(self.setup, self.turn)
            for part in (image_parts(limits, block) if isinstance(block, Image) else [block])
        ]
        self.lease = self.folder / "lease"
        self.client = sdk.ClaudeSDKClient(self._options())

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._watch)
            try:
                await self.client.connect()
                await self.client.query(self._prompt())
                async for message in self.client.receive_response():
                    if isinstance(message, sdk.ResultMessage):
                        self.turn.transcript(
                            {"role": "cli", "result": message.result, "errors": [*(message.errors or [])]}
                        )
            except Exception as error:
                words = without_paths(str(error).partition("\n")[0])[:300]
                self.relay.stop(InfrastructureError(f"The Agent SDK's CLI failed: {words}"))
            finally:
                self._notice_tool_faults()
                group.cancel_scope.cancel()
                self.lease.unlink(missing_ok=True)
                with anyio.CancelScope(shield=True):
                    await self.client.disconnect()

    async def _watch(self) -> None:
        """Interrupts the agent when it must stop, and has it killed if it does not."""
        while not self.relay.stopped.is_set():
            await anyio.sleep(_POLL_SECONDS)
            self._notice_tool_faults()
            clock = self.turn.clock
            if not clock.left():
                self.relay.stop("timeout")
            elif not clock.started and clock.seconds > STARTUP_SECONDS:
                self.relay.stop(InfrastructureError(f"The Agent SDK's CLI made no request in {STARTUP_SECONDS:g} s."))
        with anyio.move_on_after(INTERRUPT_SECONDS):
            try:
                await self.client.interrupt()
            except Exception as error:
                self.turn.transcript({"role": "cli", "interrupt_failed": str(error)})
            else:
                await anyio.sleep_forever()
        self.lease.unlink(missing_ok=True)

    def _notice_tool_faults(self) -> None:
        try:
            self.server.check()
        except Exception as error:
            self.relay.stop(error)

    async def _prompt(self) -> AsyncIterator[dict[str, Any]]:
        yield {"type": "user", "message": {"role": "user", "content": self.opening}, "parent_tool_use_id": None}

    def _options(self) -> sdk.ClaudeAgentOptions:
        context, native = self.context, self.context.condition.native_tools
        variables = {
            **_SWITCHES,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": self.relay.token,
            # Left alone, the CLI picks an effort of its own, and the controllers would differ in more than their loop.
            "CLAUDE_CODE_EFFORT_LEVEL": self.profile.effort or "unset",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(self.profile.max_tokens),
            **({} if self.profile.provider == "anthropic" else {"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1"}),
        }
        system = self.folder / "system.md"
        system.write_text(context.system, encoding="utf-8")
        served = sdk.McpSdkServerConfig(type="sdk", name=toolserver.NAME, instance=self.server.core)
        return sdk.ClaudeAgentOptions(
            cli_path=sandbox.launcher(self.folder, self.lease, variables),
            cwd=context.workspace,
            model=self.profile.model,
            extra_args={"no-session-persistence": None},
            system_prompt={"type": "file", "path": str(system)},
            verbatim_prompts=True,
            tools=list(native),
            allowed_tools=[*sorted({_RULES[name] for name in native}), _PREFIX.rstrip("_")],
            permission_mode="dontAsk",
            setting_sources=[],
            strict_mcp_config=True,
            mcp_servers={toolserver.NAME: served} if self.server.tools else {},
            sandbox=sandbox.settings(context.workspace, self.folder, context.forbidden) if "Bash" in native else None,
            max_buffer_size=256 << 20,
            stderr=lambda line: self.turn.transcript({"role": "cli", "stderr": line}),
        )
