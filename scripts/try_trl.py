"""Has the real TRL read both exports of a run, and take GRPO steps with vhsite's reward and in its environment.

See `make try-trl`. Name parts to run only those: exports, reward, environment.
"""

from __future__ import annotations

import asyncio
import json
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import datasets
import PIL.Image
import tokenizers
import torch
import transformers
import trl
from PIL import ImageDraw, ImageFont
from trl.trainer.dpo_trainer import DataCollatorForVisionPreference
from trl.trainer.sft_trainer import DataCollatorForVisionLanguageModeling

import vhsite
from vhsite.rewards import trl_environment, trl_reward

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
"""Only its processor and its architecture are used. The weights are random, and few."""
PICTURE_EDGE = 64
"""Pixels. At this size, that architecture sees a picture as one token."""
TOOL_TEMPLATE = "qwen3_vl.jinja"
"""One of TRL's chat templates that, unlike the model's own, shows tools."""
PROMPT = [{"role": "user", "content": "Write this page."}]
PAGES = [
    f"<html><{tag}>{words}</{tag}></html>"
    for tag in ("h1", "h4")
    for words in ("Harbour ferry times", "Harbour ferry", "Lunch")
]
QWEN_TOKENS = ["<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
ON_A_CPU = {
    "use_cpu": True,
    "bf16": False,
    "activation_checkpointing": False,
    "save_strategy": "no",
    "report_to": [],
    "disable_tqdm": True,
}


def require(holds: object, what: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}")
    print(f"ok: {what}", flush=True)


def export(folder: Path) -> Path:
    """Both exports of a dry run: an agent with tools under the gate, a single call, and a cheat."""
    conditions = ["--condition", "atomic,L1_direct_api,pinned"]
    commands = [["run", "atomic", *conditions, "--case", "slide", "--dry-run", "--run-id", "dry", "--workers", "1"]]
    commands += [["export", "--run", "dry", "--format", form, "--out", "data"] for form in ("messages", "preferences")]
    for command in commands:
        subprocess.run([sys.executable, "-m", "vhsite", *command], cwd=folder, check=True)
    return folder / "data"


def load(path: Path) -> Any:
    """The samples, with their pictures opened. docs/train.md gives the same lines."""
    data = datasets.Dataset.from_json(str(path), chunksize=path.stat().st_size, cache_dir=str(path.parent / "cache"))
    data = data.map(lambda sample: {"images": [str(path.parent / name) for name in sample["images"]]})
    return data.cast_column("images", datasets.List(datasets.Image()))


def check_messages(path: Path, processor: Any) -> None:
    samples = list(load(path))
    written = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    require(samples and all(map(trl.is_conversational, samples)), f"{len(samples)} samples are conversations")
    for column in ("messages", "tools"):
        require([s[column] for s in samples] == [s[column] for s in written], f"`{column}` is loaded unchanged")
    batch = DataCollatorForVisionLanguageModeling(processor)([dict(sample) for sample in samples])
    pictures = sum(len(sample["images"]) for sample in samples)
    require(
        pictures > len(samples) and shown(batch, processor) == pictures, f"SFT's collator takes {pictures} pictures"
    )
    sample = max(samples, key=lambda sample: len(sample["messages"]))
    conversation = {"messages": trl.prepare_multimodal_messages(sample["messages"], sample["images"])}
    text = trl.apply_chat_template(conversation, processor.tokenizer, sample["tools"], chat_template=tool_template())[
        "text"
    ]
    calls = sum(len(message.get("tool_calls", [])) for message in sample["messages"])
    require(
        calls and text.count("</tool_response>") == calls, f"a chat template shows {calls} calls with their results"
    )


def tool_template() -> str:
    return files("trl").joinpath("chat_templates", TOOL_TEMPLATE).read_text()


def check_preferences(path: Path, processor: Any) -> None:
    samples = list(load(path))
    require(samples and all(map(trl.is_conversational, samples)), f"{len(samples)} pairs are conversations")
    batch = DataCollatorForVisionPreference(processor)(samples)
    require(shown(batch, processor) == 2 * len(samples), "DPO's collator takes each side with its picture")


def shown(batch: Any, processor: Any) -> int:
    """How many pictures a batch's tokens stand for."""
    return int((batch["input_ids"] == processor.image_token_id).sum()) // int(processor.image_seq_len)


def tiny_model() -> Any:
    config = transformers.AutoConfig.from_pretrained(MODEL)
    small = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    config.text_config.update({**small, "num_hidden_layers": 2, "num_key_value_heads": 2, "head_dim": 32})
    config.vision_config.update({**small, "num_hidden_layers": 1, "image_size": PICTURE_EDGE})
    return transformers.AutoModelForImageTextToText.from_config(config, dtype="float32")


def source() -> PIL.Image.Image:
    picture = PIL.Image.new("RGB", (400, 200), "white")
    ImageDraw.Draw(picture).text((8, 22), "Harbour ferry times", "black", ImageFont.load_default(32))
    return picture


def teach_pages(model: Any, processor: Any, folder: Path) -> None:
    """Random weights write no HTML and would earn only zeros, so they first learn a few pages, good and bad."""
    rows = [{"image": source(), "prompt": PROMPT, "completion": [{"role": "assistant", "content": p}]} for p in PAGES]
    settings = trl.SFTConfig(
        str(folder), max_steps=60, learning_rate=1e-2, per_device_train_batch_size=6, logging_steps=40, **ON_A_CPU
    )
    trl.SFTTrainer(model, settings, train_dataset=datasets.Dataset.from_list(rows), processing_class=processor).train()


def take_steps(model: Any, processor: Any, row: dict[str, Any], folder: Path, length: int, **more: Any) -> list[Any]:
    """Two GRPO steps on one prompt, which must move the weights. Returns what TRL logged of each."""
    before = model.lm_head.weight.detach().clone()
    settings = trl.GRPOConfig(
        str(folder),
        max_steps=2,
        num_generations=6,
        per_device_train_batch_size=6,
        max_completion_length=length,
        max_tool_calling_iterations=4,
        learning_rate=1e-4,
        logging_steps=1,
        **ON_A_CPU,
    )
    prompts = datasets.Dataset.from_list([row] * 2)
    trainer = trl.GRPOTrainer(model, trl_reward, settings, train_dataset=prompts, processing_class=processor, **more)
    trainer.train()
    steps = [step for step in trainer.state.log_history if "reward" in step]
    require(len(steps) == 2, "GRPO took two steps")
    figures = "; ".join(f"mean {step['reward']:.3f}, deviation {step['reward_std']:.3f}" for step in steps)
    require(any(step["reward_std"] > 0 for step in steps), f"the rewards tell pages apart ({figures})")
    require(not model.lm_head.weight.equal(before), "the weights moved")
    return steps


def small_processor() -> Any:
    edge = {"longest_edge": PICTURE_EDGE}
    one_token = {"do_image_splitting": False, "size": edge, "max_image_size": edge, "image_seq_len": 1}
    return transformers.AutoProcessor.from_pretrained(MODEL, **one_token)


def check_exports(folder: Path) -> None:
    data, processor = export(folder), small_processor()
    check_messages(data / "messages.jsonl", processor)
    check_preferences(data / "preferences.jsonl", processor)


def check_reward(folder: Path) -> None:
    model, processor = tiny_model(), small_processor()
    teach_pages(model, processor, folder)
    take_steps(model, processor, {"image": source(), "prompt": PROMPT}, folder, 32)


def demonstration(rollout: Any, row: dict[str, Any], page: str) -> list[dict[str, Any]]:
    """A conversation in the environment: write the page, look at it, hand it in, and stop."""
    opening = [{"type": "text", "text": row["prompt"][0]["content"]}, *rollout.reset(**row)]
    messages: list[dict[str, Any]] = [{"role": "user", "content": opening}]
    for name, arguments in (("write", {"html": page}), ("render", {}), ("submit", {})):
        call = {"type": "function", "function": {"name": name, "arguments": arguments}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "name": name, "content": asyncio.run(getattr(rollout, name)(**arguments))})
    messages.append({"role": "assistant", "content": "Done."})
    return list(trl.prepare_multimodal_messages(messages))


class TensorPictures(transformers.Qwen2VLImageProcessorPil):  # type: ignore[misc]
    """Always gives tensors, as the usual processor does, which needs torchvision. TRL's tool loop counts on that."""

    def preprocess(self, *images: Any, **settings: Any) -> Any:
        return super().preprocess(*images, **settings | {"return_tensors": "pt"})


class PicturesOnly(transformers.Qwen3VLProcessor):  # type: ignore[misc]
    """Qwen3-VL's processor without the part for videos, which needs torchvision."""

    def __init__(self, image_processor: Any, tokenizer: Any, chat_template: str) -> None:
        transformers.ProcessorMixin.__init__(self, image_processor, tokenizer, chat_template=chat_template)
        for name in ("image_pad", "video_pad", "vision_start", "vision_end"):
            setattr(self, f"{name.removesuffix('_pad')}_token", f"<|{name}|>")
            setattr(self, f"{name.removesuffix('_pad')}_token_id", tokenizer.convert_tokens_to_ids(f"<|{name}|>"))


def tiny_agent(conversations: list[Any], tools: list[Any]) -> tuple[Any, Any]:
    """A Qwen3-VL with random weights, and its processor, whose few tokens are learnt from these conversations."""
    letters = tokenizers.ByteLevelBPETokenizer()
    plain = transformers.PreTrainedTokenizerFast(tokenizer_object=letters._tokenizer, chat_template=tool_template())
    texts = [plain.apply_chat_template(each, tools=tools, tokenize=False) for each in conversations]
    letters.train_from_iterator(texts, min_frequency=1, show_progress=False, special_tokens=["<pad>", *QWEN_TOKENS])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=letters._tokenizer, eos_token="<|im_end|>", pad_token="<pad>", padding_side="left"
    )
    size = {"shortest_edge": 32 * 32, "longest_edge": PICTURE_EDGE**2}
    pictures = TensorPictures(size=size, patch_size=16)
    processor = PicturesOnly(pictures, tokenizer, tool_template())
    small = {"hidden_size": 64, "intermediate_size": 128}
    rope = {"rope_type": "default", "rope_theta": 10_000, "mrope_section": [6, 5, 5]}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 32, "rope_parameters": rope}
    config = transformers.Qwen3VLConfig(
        text_config={**small, **heads, "num_hidden_layers": 2, "vocab_size": len(tokenizer)},
        vision_config={**small, "depth": 1, "num_heads": 2, "out_hidden_size": 64, "deepstack_visual_indexes": [0]},
        **{
            f"{name}_token_id": getattr(processor, f"{name}_token_id")
            for name in ("image", "video", "vision_start", "vision_end")
        },
    )
    return transformers.Qwen3VLForConditionalGeneration(config), processor


def teach_calls(model: Any, processor: Any, conversations: list[Any], tools: list[Any]) -> None:
    """Random weights call no tool, so they first learn the replies of these conversations."""
    start, end, role = processor.tokenizer.convert_tokens_to_ids(["<|im_start|>", "<|im_end|>", "assistant"])
    batches = []
    for conversation in conversations:
        batch = processor.apply_chat_template(
            [conversation], tools=tools, tokenize=True, return_dict=True, return_tensors="pt"
        )
        tokens, labels = batch["input_ids"][0].tolist(), torch.full_like(batch["input_ids"], -100)
        for at in (at for at in range(len(tokens)) if tokens[at : at + 2] == [start, role]):
            reply = slice(at + 3, tokens.index(end, at) + 1)
            labels[0, reply] = batch["input_ids"][0, reply]
        batches.append({**batch, "labels": labels})
    rounds = 100
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-2)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=rounds)
    for _ in range(rounds):
        for batch in batches:
            model(**batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()


def check_environment(folder: Path) -> None:
    source().save(folder / "source.png")
    row = {"prompt": PROMPT, "source": str(folder / "source.png")}
    with vhsite.Environment(prompts=[], workers=1) as environment:
        factory = trl_environment(environment)
        ours = {tool["function"]["name"]: tool["function"] for tool in environment.tools}
        theirs = {name: transformers.utils.get_json_schema(getattr(factory(), name))["function"] for name in ours}
        same = all(
            ours[name]["description"] == theirs[name]["description"]
            and list(ours[name]["parameters"]["properties"]) == list(theirs[name]["parameters"]["properties"])
            for name in ours
        )
        require(same, f"transformers reads the descriptions and arguments of {len(ours)} tools")

    with vhsite.Environment(prompts=[], tools=["write", "render"], workers=1) as environment:
        factory = trl_environment(environment)
        tools = [getattr(factory(), name) for name in ("render", "submit", "write")]
        conversations = [demonstration(factory(), row, page) for page in PAGES[:3]]
        model, processor = tiny_agent(conversations, tools)
        teach_calls(model, processor, conversations, tools)
        seen: list[int] = []

        def count_pictures(_: Any, __: Any, inputs: dict[str, Any]) -> None:
            if torch.is_grad_enabled():
                seen.append(len(inputs["image_grid_thw"]) - len(inputs["input_ids"]))

        model.model.register_forward_pre_hook(count_pictures, with_kwargs=True)
        for form, each in (("a path", row), ("a picture", {"prompt": PROMPT, "image": source()})):
            steps = take_steps(model, processor, each, folder, 600, environment_factory=factory)
            calls = min(step["tools/call_frequency"] for step in steps)
            failed = max(step["tools/failure_frequency"] for step in steps)
            require(calls > 2 and not failed, f"with {form} as the source, a rollout made {calls:.1f} calls")
            require(seen and min(seen) > 0, f"the gradients went through {sum(seen)} pictures from tools and the gate")
            seen.clear()


def main() -> None:
    datasets.disable_progress_bars()
    print(f"TRL {trl.__version__}, transformers {transformers.__version__}, datasets {datasets.__version__}")
    parts = {"exports": check_exports, "reward": check_reward, "environment": check_environment}
    for name in sys.argv[1:] or parts:
        transformers.set_seed(0)
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
