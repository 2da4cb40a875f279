"""Has the real TRL read both exports of a run, and take two GRPO steps with vhsite's reward. See `make try-trl`."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import datasets
import PIL.Image
import transformers
import trl
from PIL import ImageDraw, ImageFont
from trl.trainer.dpo_trainer import DataCollatorForVisionPreference
from trl.trainer.sft_trainer import DataCollatorForVisionLanguageModeling

from vhsite.rewards import trl_reward

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
"""Only its processor and its architecture are used. The weights are random, and few."""
PICTURE_EDGE = 64
"""Pixels. At this size, that architecture sees a picture as one token."""
TOOL_TEMPLATE = "qwen3_vl.jinja"
"""One of TRL's chat templates that, unlike the model's own, shows tools."""
PROMPT = [{"role": "user", "content": "Write this page."}]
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
    """The samples, with their pictures opened. docs/training-data.md gives the same lines."""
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
    template = files("trl").joinpath("chat_templates", TOOL_TEMPLATE).read_text()
    sample = max(samples, key=lambda sample: len(sample["messages"]))
    conversation = {"messages": trl.prepare_multimodal_messages(sample["messages"], sample["images"])}
    text = trl.apply_chat_template(conversation, processor.tokenizer, sample["tools"], chat_template=template)["text"]
    calls = sum(len(message.get("tool_calls", [])) for message in sample["messages"])
    require(
        calls and text.count("</tool_response>") == calls, f"a chat template shows {calls} calls with their results"
    )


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
    headings = ("Harbour ferry times", "Harbour ferry", "Lunch")
    pages = [f"<html><{tag}>{words}</{tag}></html>" for tag in ("h1", "h4") for words in headings]
    rows = [{"image": source(), "prompt": PROMPT, "completion": [{"role": "assistant", "content": p}]} for p in pages]
    settings = trl.SFTConfig(
        str(folder), max_steps=60, learning_rate=1e-2, per_device_train_batch_size=6, logging_steps=40, **ON_A_CPU
    )
    trl.SFTTrainer(model, settings, train_dataset=datasets.Dataset.from_list(rows), processing_class=processor).train()


def check_grpo(processor: Any, folder: Path) -> None:
    transformers.set_seed(0)
    model = tiny_model()
    teach_pages(model, processor, folder)
    before = model.lm_head.weight.detach().clone()
    settings = trl.GRPOConfig(
        str(folder),
        max_steps=2,
        num_generations=6,
        per_device_train_batch_size=6,
        max_completion_length=32,
        learning_rate=1e-3,
        logging_steps=1,
        **ON_A_CPU,
    )
    prompts = datasets.Dataset.from_list([{"image": source(), "prompt": PROMPT}] * 2)
    trainer = trl.GRPOTrainer(model, trl_reward, settings, train_dataset=prompts, processing_class=processor)
    trainer.train()
    steps = [step for step in trainer.state.log_history if "reward" in step]
    require(len(steps) == 2, "GRPO took two steps")
    figures = "; ".join(f"mean {step['reward']:.3f}, deviation {step['reward_std']:.3f}" for step in steps)
    require(any(step["reward_std"] > 0 for step in steps), f"the rewards tell pages apart ({figures})")
    require(not model.lm_head.weight.equal(before), "the weights moved")


def main() -> None:
    datasets.disable_progress_bars()
    edge = {"longest_edge": PICTURE_EDGE}
    one_token = {"do_image_splitting": False, "size": edge, "max_image_size": edge, "image_seq_len": 1}
    processor = transformers.AutoProcessor.from_pretrained(MODEL, **one_token)
    print(f"TRL {trl.__version__}, transformers {transformers.__version__}, datasets {datasets.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        data = export(Path(scratch))
        check_messages(data / "messages.jsonl", processor)
        check_preferences(data / "preferences.jsonl", processor)
        check_grpo(processor, Path(scratch) / "trained")


if __name__ == "__main__":
    main()
