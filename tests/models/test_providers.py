"""Each provider through its real client, against a stand-in that refuses what that provider refuses."""

import pytest
from pydantic import BaseModel, Field

from tests.support.meter import RecordingMeter
from tests.support.standin import WAYS, Answer, script
from tests.support.standin.cell import TinyCell, png
from tests.support.standin.reading import Refusal
from vhsite.harness.tool_calls import schema_of
from vhsite.models import delivery
from vhsite.models.client import Models
from vhsite.models.clock import Clock
from vhsite.models.messages import Image, Message, Request, Text, ToolResult, ToolSpec, ToolUse
from vhsite.models.providers import failures
from vhsite.models.providers.catalog import api_of
from vhsite.models.providers.failures import ProviderError, RequestTooLarge, SettingsRefused
from vhsite.models.records import describe
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile

EVERY_WAY = pytest.mark.parametrize("way", WAYS)
EVERY_FORMAT = pytest.mark.parametrize("way", ["anthropic", "openai", "responses", "gemini", "openrouter"])
TOOLS = [ToolSpec("look", "Look.", {"type": "object", "properties": {"at": {"type": "string"}}})]
CONTEXT = "maximum context length is 8192 tokens. However,"
OPENING = Message("user", [Image(png(), "source"), Text("Go. " * 100)])


def models(profile, **options):
    return Models({"m": profile}, RecordingMeter(), **options)


def ask(client, *messages, **options):
    return client.call("m", Request("test", messages or [OPENING], **options))


@EVERY_WAY
def test_reasoning_is_kept_and_goes_back_with_the_tools_results(standin, way):
    calls = [("look", {"at": "é"}), ("look", {})]
    standin.responder = script(Answer("Let me see.", calls, thinking="Hm, a box."), "Done.")
    client = models(standin.profile(way))
    first = ask(client, system="Be brief.", tools=TOOLS)
    uses = [block for block in first.content if isinstance(block, ToolUse)]
    assert (first.outcome, first.text, [(use.name, use.arguments) for use in uses]) == (
        "tool_use",
        "Let me see.",
        calls,
    )
    assert ("Hm, a box." in str(describe(first.content))) == (way != "openai")  # OpenAI's chat sends none.
    results = [ToolResult(uses[0].id, [Text("Here."), Image(png(colour="red"))]), ToolResult(uses[1].id, [], True)]
    history = [OPENING, Message("assistant", first.content), Message("user", results)]
    second = ask(client, *history, system="Be brief.", tools=TOOLS)
    seen = standin.requests[-1]
    assert (second.text, seen.system, len(standin.answered)) == ("Done.", "Be brief.", 2)
    assert [(result.text.strip()[-5:], result.is_error) for result in seen.results] == [
        ("Here.", False),
        ("tput)", True),
    ]
    assert [image.data for image in seen.images] == [png(), png(colour="red")]
    assert ("Hm, a box." in str(seen.body)) == (way != "openai")
    assert (second.usage.processed_input, second.usage.partial) == (seen.input_tokens, False)
    assert second.usage.cache_read_tokens == seen.usage["cache_read_input_tokens"] > 0
    assert first.usage.output_tokens == standin.requests[0].usage["output_tokens"]


@pytest.mark.parametrize("way", ["responses", "gemini", "openrouter", "deepseek", "moonshot"])
def test_the_stand_in_refuses_a_history_without_its_reasoning(standin, way):
    standin.responder = script(Answer(tools=[("look", {})], thinking="Hm."))
    client = models(standin.profile(way))
    first = ask(client, tools=TOOLS)
    [use] = [block for block in first.content if isinstance(block, ToolUse)]
    stripped = first.content[1:] if way == "responses" else [use]
    with pytest.raises(ProviderError, match=r"(?i)reasoning|signature") as caught:
        ask(client, OPENING, Message("assistant", stripped), Message("user", [ToolResult(use.id, [])]), tools=TOOLS)
    assert caught.value.status == 400


def test_openai_speaks_responses_at_its_own_address_and_chat_at_any_other(monkeypatch):
    profile = ModelProfile(provider="openai", model="gpt-5.6")
    assert (api_of(profile), api_of(profile.replace(base_url="http://localhost:1/v1"))) == ("responses", "chat")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:1/v1")
    assert (api_of(profile), api_of(profile.replace(api="responses"))) == ("chat", "responses")


@pytest.mark.filterwarnings("ignore:.*is deprecated by its provider")
@pytest.mark.parametrize("model", ["gpt-5.6", "gpt-5.5-pro", "gpt-5.3-codex"])
def test_a_model_that_chat_refuses_moves_to_responses_after_one_refusal(standin, model):
    client = models(standin.profile("openai", model=model))
    assert [ask(client, tools=TOOLS, system=system).text for system in "ab"] == ["OK", "OK"]
    assert [details["api"] for _, details in client.meter.calls] == ["chat", "responses", "responses"]
    assert standin.requests[-1].body["store"] is False and client.meter.usage.calls == 2


@pytest.mark.parametrize("settings", [{"api": "chat"}, {"seed": 1}, {}])
def test_a_request_that_cannot_move_to_responses_says_what_to_change(standin, settings):
    def gateway(seen):
        raise Refusal("Not found", 404)

    standin.responder = gateway
    with pytest.raises(SettingsRefused, match=r'Function tools .* Set api = "responses"'):
        ask(models(standin.profile("openai", model="gpt-5.6", **settings)), tools=TOOLS)
    assert len(standin.requests) == (1 if settings else 2)


def test_an_azure_deployment_is_treated_and_priced_as_its_model(standin):
    standin.deployments = {"prod-7": "gpt-5.6"}
    reply = ask(models(standin.profile("azure", deployment="prod-7")))
    body = standin.requests[0].body
    assert (body["model"], body["include"]) == ("prod-7", ["reasoning.encrypted_content"]) and reply.usage.cost_usd > 0


def test_bedrock_is_sent_the_version_that_an_earlier_claude_takes(standin):
    assert ask(models(standin.profile("bedrock", model="us.anthropic.claude-sonnet-4-6"))).text == "OK"


@pytest.mark.parametrize("way", ["responses", "gemini", "openrouter"])
@pytest.mark.parametrize("fault", ["429", "500", "drop", "no_stop", "malformed", "stream_error"])
def test_a_passing_fault_is_retried_by_us_alone(standin, way, fault):
    standin.responder = lambda seen: "The whole answer, which is long enough to be cut."
    standin.inject(fault)
    client = models(standin.profile(way))
    assert ask(client).text == "The whole answer, which is long enough to be cut."
    (failed, details), _ = client.meter.calls
    assert details["error"] and len(standin.requests) == 2
    assert failed == Usage() if fault.isdigit() else failed.partial and failed.cost_usd > 0


@EVERY_FORMAT
def test_an_error_before_any_message_is_not_charged(standin, way):
    standin.inject("early_error")
    client = models(standin.profile(way))
    assert ask(client).text == "OK" and client.meter.calls[0][0] == Usage()


@pytest.mark.parametrize("way", ["gemini", "compatible"])
def test_geminis_wait_is_read_from_the_body(standin, way):
    standin.retry_after = 45
    standin.inject("429")
    compatible = standin.profile("openai", base_url=f"{standin.url}/gemini/v1", model="gemini-3.1-pro-preview")
    profile = standin.profile("gemini") if way == "gemini" else compatible
    with pytest.raises(ProviderError) as caught:
        ask(models(profile.replace(retries=0)))
    assert (caught.value.failure.kind, caught.value.failure.retry_after) == ("passing", 45)


@EVERY_FORMAT
@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (Answer("Half a sen", stop="max_tokens"), "cut_off"),
        (Answer("No", stop="refusal"), "refused"),
        (Answer(), "empty"),
    ],
)
def test_each_formats_stop_reasons_are_told_apart(standin, way, answer, outcome):
    standin.responder = lambda seen: answer
    reply = ask(models(standin.profile(way)))
    assert (reply.outcome, reply.text, len(standin.requests)) == (outcome, answer.text, 1)


@pytest.mark.parametrize("way", ["anthropic", "openai", "responses", "azure"])
def test_a_content_filters_block_is_a_refusal_and_is_asked_once(standin, way):
    standin.responder = lambda seen: Answer("Some words of a song", fault="filtered")
    reply = ask(models(standin.profile(way)))
    assert (reply.outcome, len(standin.requests)) == ("refused", 1)
    assert reply.usage.calls == (standin.requests[0].usage is not None)


@pytest.mark.filterwarnings("ignore:.*is not a valid FinishReason")
@pytest.mark.parametrize("way", ["anthropic", "openai", "responses", "gemini"])
def test_an_unknown_stop_reason_is_the_providers_failure_and_not_a_normal_end(standin, way):
    standin.responder = lambda seen: Answer("Half", stop="preempted")
    client = models(standin.profile(way))
    with pytest.raises(ProviderError, match=r"does not know \(preempted\)"):
        ask(client)
    assert len(standin.requests) == client.meter.usage.calls == 1


def test_gemini_does_not_continue_a_reply_with_a_request_that_nobody_metered(standin):
    standin.responder = lambda seen: Answer("Half", stop="CONTINUATION")
    reply = ask(models(standin.profile("gemini")))
    assert (reply.outcome, reply.text, len(standin.requests)) == ("cut_off", "Half", 1)


@pytest.mark.parametrize("way", ["responses", "gemini"])
def test_a_reply_whose_time_runs_out_keeps_what_came(standin, way):
    standin.responder = lambda seen: "word " * 400
    client = models(standin.profile(way))
    ask(client)
    standin.inject("stall")
    with client.timed_by(Clock(2)):
        reply = ask(client)
    assert (reply.outcome, reply.text[:4], reply.usage.partial) == ("timeout", "word", True)
    assert reply.usage.output_tokens > 100


@EVERY_FORMAT
def test_the_model_is_told_of_its_bad_json_and_repairs_it(standin, way, tmp_path):
    answers = [Answer(tools=[("save", '{"text": "a "quote""}')]), Answer(tools=[("save", {"text": "Whole."})]), "Done."]
    standin.responder = lambda seen: answers.pop(0)
    cell = TinyCell(tmp_path, "tool_loop", standin.profile(way), tools=["save"])
    outcome = cell.run()
    assert (outcome.ended, outcome.turns, cell.artifact) == ("natural", 3, "Whole.")
    assert "Call it again" in standin.requests[1].text
    assert [call.is_error for call in outcome.tool_calls] == ([False] if way == "gemini" else [True, False])


@pytest.mark.parametrize("way", ["gemini", "llamacpp"])
def test_a_constrained_decoder_takes_our_schemas_which_leave_out_the_bounds_that_it_refuses(standin, way):
    class Bounded(BaseModel):
        text: str = Field(max_length=5000)

    client = models(standin.profile(way))
    with pytest.raises(ProviderError, match=r"too many states|grammar"):
        ask(client, tools=[ToolSpec("save", "Save.", Bounded.model_json_schema())])
    assert ask(client, tools=[ToolSpec("save", "Save.", schema_of(Bounded))]).text == "OK"


@pytest.mark.parametrize(("way", "table"), [("responses", "reasoning"), ("anthropic", "output_config")])
def test_an_extra_field_beside_the_effort_does_not_displace_it(standin, way, table):
    ask(models(standin.profile(way, effort="high", extra_body={table: {"summary": "auto"}})))
    assert standin.requests[0].body[table] == {"effort": "high", "summary": "auto"}


@EVERY_WAY
def test_a_wrong_key_and_an_empty_account_are_the_users_to_mend(standin, way, monkeypatch):
    standin.inject("no_credit")
    with pytest.raises(SettingsRefused, match="Add credit"):
        ask(models(standin.profile(way)))
    monkeypatch.setenv("OTHER_KEY", "hunter2hunter2")
    with pytest.raises(SettingsRefused, match="Check the key") as caught:
        ask(models(standin.profile(way, api_key_env="OTHER_KEY")))
    assert (len(standin.requests), caught.value.profile) == (2, "m") and "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("refusal", "remedy"),
    [
        (Refusal("The model `gpt-9` does not exist", 404), "model's name"),
        (Refusal("qwen/nothing is not a valid model ID"), "model's name"),
        (
            Refusal('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
            "Start the",
        ),
        (Refusal("registry.ollama.ai/library/gemma3:4b does not support tools"), "can call tools"),
        (Refusal("No endpoints found that support image input", 404), "can see images"),
        (Refusal("image input is not supported - hint: you may need to provide the mmproj", 500), "can see images"),
        (Refusal("tools param requires --jinja flag", 500), "with --jinja"),
        (Refusal("Unrecognized request argument supplied: top_k"), "Change that setting"),
    ],
)
def test_a_fault_that_every_call_would_meet_says_what_to_change(standin, refusal, remedy):
    def respond(seen):
        raise refusal

    standin.responder = respond
    with pytest.raises(SettingsRefused, match=remedy):
        ask(models(standin.profile("llamacpp")))


@EVERY_WAY
def test_a_full_context_is_known_in_each_servers_words(standin, way):
    standin.context = 50
    with pytest.raises(RequestTooLarge):
        ask(models(standin.profile(way)))
    assert len(standin.requests) == 1


@pytest.mark.parametrize(
    ("way", "model", "limit"),
    [
        ("openai", "gpt-4o", 16_384),
        ("responses", "gpt-4o", 16_384),
        ("anthropic", "claude-3-5-haiku", 8192),
        ("deepseek", "deepseek-chat", 8192),
    ],
)
def test_the_default_max_tokens_adapts_once_to_the_models_limit_and_is_recorded(standin, way, model, limit):
    client = models(standin.profile(way, model=model))
    assert [ask(client).text, ask(client, system="Again.").text] == ["OK", "OK"]
    assert [seen.max_tokens for seen in standin.requests] == [32_000, limit, limit]
    assert [details["max_tokens"] for _, details in client.meter.calls] == [32_000, limit, limit]
    assert client.meter.calls[0][0] == Usage()


def test_a_max_tokens_that_the_user_chose_is_not_changed_unsaid(standin):
    with pytest.raises(SettingsRefused, match="Set `max_tokens` to at most 16384"):
        ask(models(standin.profile("openai", model="gpt-4o", max_tokens=20_000)))


@pytest.mark.parametrize("way", ["vllm", "openrouter"])
def test_a_conversation_uses_all_the_room_in_a_small_context(standin, way, tmp_path):
    standin.context = 4096
    standin.responder = lambda seen: Answer(tools=[("look", {})]) if seen.turn < 4 else "Done."
    outcome = TinyCell(tmp_path, "tool_loop", standin.profile(way), tools=["look"]).run()
    assert (outcome.ended, outcome.turns) == ("natural", 4)
    assert [seen.input_tokens + seen.max_tokens for seen in standin.answered] == [4096] * 4


@pytest.mark.parametrize(
    ("words", "room"),
    [
        ("maximum context length is 8192 tokens and your request has 1200 input tokens (32000 > 8192 - 1200).", 6992),
        ("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000, decrease input", 10_000),
        (f"{CONTEXT} you requested about 33200 tokens (1000 of text input, 200 of image input, 32000 in the", 6992),
        (f"{CONTEXT} you requested 32000 output tokens and your prompt contains at least 1 input tokens", 6192),
        ("max_tokens=32000 cannot be greater than max_model_len=max_total_tokens=8192.", 6192),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 96 `inputs` tokens and 32000", 4000),
        ("prompt is too long: 1000001 tokens > 1000000 maximum", None),
    ],
)
def test_the_room_left_is_read_from_each_wording(words, room):
    assert failures.stated_room(words, estimate=2000) == room


def test_reasoning_that_goes_back_counts_towards_the_worst_case(standin, monkeypatch):
    standin.responder = script(Answer(tools=[("look", {})], thinking="A long thought. " * 4000), "Done.")
    client, sizes = models(standin.profile("deepseek")), []
    monkeypatch.setattr(delivery.prices, "worst_case", lambda profile, tokens, _: sizes.append(tokens) or 0.0)
    first = ask(client, tools=TOOLS)
    result = ToolResult(first.content[1].id, [])
    ask(client, OPENING, Message("assistant", first.content), Message("user", [result]), tools=TOOLS)
    assert sizes[1] - sizes[0] > 16_000


def test_azures_limit_on_images_is_a_full_context(standin):
    with pytest.raises(RequestTooLarge):
        ask(models(standin.profile("azure")), Message("user", [Image(png())] * 51))


TPM = "for gpt-5 in organization org-abc on tokens per min (TPM): Limit 30000,"


@pytest.mark.parametrize(
    ("way", "refusal", "remedy"),
    [
        ("anthropic", Refusal("You have reached your specified API usage limits."), "raise its limit"),
        ("anthropic", Refusal("You have reached your specified workspace API usage limits."), "raise its limit"),
        ("openai", Refusal(f"Request too large {TPM} Requested 33000.", 429, code="rate_limit_exceeded"), "Lower `max"),
        ("responses", Refusal(f"Request too large {TPM} Requested 33000.", 429), "Lower `max"),
    ],
)
def test_a_limit_of_the_account_that_no_wait_mends_is_the_users_and_is_asked_once(standin, way, refusal, remedy):
    def respond(seen):
        raise refusal

    standin.responder = respond
    with pytest.raises(SettingsRefused, match=remedy):
        ask(models(standin.profile(way)))
    assert len(standin.requests) == 1


def test_a_rate_limit_that_a_wait_mends_is_tried_again(standin):
    def respond(seen):
        if len(standin.requests) == 1:
            raise Refusal(f"Rate limit reached {TPM} Used 29000, Requested 3000. Please try again in 4s.", 429)
        return "OK"

    standin.responder = respond
    assert ask(models(standin.profile("openai"))).text == "OK"


@pytest.mark.parametrize("counts_all", [True, False])
def test_an_older_vllm_is_asked_again_with_the_room_that_is_left(standin, counts_all):
    def respond(seen):
        if seen.input_tokens + seen.max_tokens <= 32_768:
            return "OK"
        most = 32_768 - seen.max_tokens  # Some versions stop counting one token past it.
        raise Refusal(
            f"You passed {seen.input_tokens if counts_all else most + 1} input tokens and requested {seen.max_tokens} "
            f"output tokens. However, the model's context length is only 32768 tokens, resulting in a maximum input "
            f"length of {most} tokens. Please reduce the length of the input prompt."
        )

    standin.responder = respond
    assert ask(models(standin.profile("vllm")), Message("user", [Image(png(1280, 800)), Text("Go.")])).text == "OK"
    assert standin.requests[-1].max_tokens > 30_000


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (Answer("Whole", upstream_stop="finished_nicely"), "ok"),
        (Answer(tools=[("look", {})], upstream_stop="TOOL_CALL"), "tool_use"),
        (Answer("Half", stop="max_tokens", upstream_stop="token_limit"), "cut_off"),
        (Answer("Half", stop="max_tokens", upstream_stop="completed"), "cut_off"),
        (Answer(stop="error", upstream_stop="MALFORMED_FUNCTION_CALL"), "malformed"),
    ],
)
def test_openrouters_own_stop_reason_stands_for_an_unknown_one_behind_it(standin, answer, outcome):
    standin.responder = lambda seen: answer
    reply = ask(models(standin.profile("openrouter")), tools=TOOLS)
    assert (reply.outcome, reply.text, len(standin.requests)) == (outcome, answer.text, 1)


@pytest.mark.filterwarnings("ignore:.*is not a valid FinishReason")
@pytest.mark.parametrize(
    ("way", "broken"),
    [
        ("gemini", Answer("Ha", stop="OTHER")),
        ("gemini", Answer("Ha", stop="MALFORMED_RESPONSE")),
        ("openrouter", Answer("Ha", stop="error", upstream_stop="gpu_fell_over")),
        ("openrouter", Answer("Ha", upstream_stop="OTHER")),
    ],
)
def test_a_reply_that_the_provider_spoiled_is_asked_for_again_and_both_are_paid(standin, way, broken):
    answers = [broken, "Whole"]
    standin.responder = lambda seen: answers.pop(0)
    reply = ask(models(standin.profile(way)))
    assert (reply.text, reply.usage.calls) == ("Whole", 2)


def test_a_reply_that_ollamas_small_context_cut_off_is_not_the_models_fault(standin):
    standin.responder = lambda seen: Answer("<html>", stop="max_tokens", output_tokens=4096 - seen.input_tokens)
    with pytest.raises(SettingsRefused, match="OLLAMA_CONTEXT_LENGTH"):
        ask(models(standin.profile("ollama")))
    room = standin.requests[0].usage["output_tokens"]
    assert ask(models(standin.profile("ollama", max_tokens=room))).outcome == "cut_off"


def test_a_request_is_sent_again_once_the_accounts_limit_is_raised(standin):
    def respond(seen):
        if len(standin.requests) == 1:
            raise Refusal("Your credit balance is too low to access the API.")
        return "OK"

    standin.responder = respond
    with pytest.raises(SettingsRefused):
        ask(models(standin.profile()))
    assert ask(models(standin.profile())).text == "OK"
