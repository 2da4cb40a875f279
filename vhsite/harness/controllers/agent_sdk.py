"""The `agent_sdk` controller: the Claude Agent SDK's own loop, with its native tools held to the workspace."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

import anyio
import claude_agent_sdk as sdk

from vhsite.errors import InfrastructureError
from vhsite.harness.controllers import sandbox, toolserver
from vhsite.harness.controllers.attendance import Attendance
from vhsite.harness.controllers.conversation import briefing, why_no_artifact
from vhsite.harness.protocols import EpochOutcome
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


class AgentSdk(Attendance):
    def attend(self) -> EpochOutcome:
        relay = self.relay = self.new_relay()
        relay.keeps_alive = False  # The CLI waits for as long as it takes, and must see the status of a late error.
        self.server, self.lease = toolserver.ToolServer(self.runner), self.folder / "lease"
        limits = images.limits(relay.profile, conversation=True)
        self.opening = [
            wire_part(part)
            for block in briefing(self.setup, self.turn)
            for part in (image_parts(limits, block) if isinstance(block, Image) else [block])
        ]
        with relay.serving() as url:
            self.client = sdk.ClaudeSDKClient(self._options(url))
            anyio.run(self._run_cli)
        outcome = self.finish(relay, failed=True)
        if outcome.ended == "unknown":
            raise InfrastructureError("The Agent SDK's CLI stopped before the agent had finished.")
        if self.setup.by_reply and relay.last and relay.last.outcome in ("ok", "cut_off"):
            self.setup.workbench.take_reply(relay.last.text)
            outcome = replace(outcome, closing="")
        reason = why_no_artifact(self.setup, outcome.tool_calls) if outcome.ended == "natural" else None
        return replace(outcome, unavailable=reason)

    def check(self, request: Request) -> None:
        """Raise if the agent would work without its tools or its sandbox."""
        offered = {*self.condition.native_tools, *(_PREFIX + tool.name for tool in self.setup.tools)}
        if not self.log.calls and (missing := offered - {tool.name for tool in request.tools}):
            raise InfrastructureError(f"The agent started without {', '.join(sorted(missing))}: a tool server is down.")
        if fault := self._tool_fault():
            raise fault
        for call in self.log.calls:
            if call.is_error and sandbox.FAILED.match(call.result):
                raise InfrastructureError(call.result[:200])

    def _tool_fault(self) -> Exception | None:
        died = InfrastructureError("The tool server died while the agent was working.") if self.server.ended else None
        return self.runner.fatal or died

    async def _run_cli(self) -> None:
        """How it ended is left on the relay."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._watch)
            try:
                await self.client.connect()
                await self.client.query(self._prompt())
                async for message in self.client.receive_response():
                    if isinstance(message, sdk.ResultMessage):
                        errors = message.errors or []
                        self.turn.transcript({"role": "cli", "result": message.result, "errors": [*errors]})
            except Exception as error:
                words = without_paths(str(error).partition("\n")[0])[:300]
                self.relay.stop(InfrastructureError(f"The Agent SDK's CLI failed: {words}"))
            finally:
                if fault := self._tool_fault():
                    self.relay.stop(fault)
                group.cancel_scope.cancel()
                self.lease.unlink(missing_ok=True)
                with anyio.CancelScope(shield=True):
                    await self.client.disconnect()

    async def _watch(self) -> None:
        """Interrupts the agent when it must stop, and has it killed if it does not."""
        while not self.relay.stopped.is_set():
            await anyio.sleep(_POLL_SECONDS)
            clock = self.turn.clock
            if fault := self._tool_fault():
                self.relay.stop(fault)
            elif not clock.left():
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

    async def _prompt(self) -> AsyncIterator[dict[str, Any]]:
        yield {"type": "user", "message": {"role": "user", "content": self.opening}, "parent_tool_use_id": None}

    def _options(self, url: str) -> sdk.ClaudeAgentOptions:
        context, native, profile = self.context, self.condition.native_tools, self.relay.profile
        variables = {
            **_SWITCHES,
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": self.relay.token,
            # Left alone, the CLI picks an effort of its own, and the controllers would differ in more than their loop.
            "CLAUDE_CODE_EFFORT_LEVEL": profile.effort or "unset",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(profile.max_tokens),
            **({} if profile.provider == "anthropic" else {"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1"}),
        }
        system = self.folder / "system.md"
        system.write_text(context.system, encoding="utf-8")
        served = sdk.McpSdkServerConfig(type="sdk", name=toolserver.NAME, instance=self.server.core)
        return sdk.ClaudeAgentOptions(
            cli_path=sandbox.launcher(self.folder, self.lease, variables),
            cwd=context.workspace,
            model=profile.model,
            extra_args={"no-session-persistence": None},
            system_prompt={"type": "file", "path": str(system)},
            verbatim_prompts=True,
            tools=list(native),
            allowed_tools=[*sorted({_RULES[name] for name in native}), _PREFIX.rstrip("_")],
            permission_mode="dontAsk",
            setting_sources=[],
            strict_mcp_config=True,
            mcp_servers={toolserver.NAME: served} if self.setup.tools else {},
            sandbox=sandbox.settings(context.workspace, self.folder, context.forbidden) if "Bash" in native else None,
            max_buffer_size=256 << 20,
            stderr=lambda line: self.turn.transcript({"role": "cli", "stderr": line}),
        )
