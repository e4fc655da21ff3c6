"""Real weights, exported and then loaded by plain Transformers."""

import json
import os
import random
import shlex
import shutil
import threading
import zlib
from pathlib import Path

import pytest

from tests.export.runs import begin, save
from tests.support import recorded as records
from tests.support.agents import tasks_for
from tests.support.commands import episodes_of, lwb, recorded
from tests.support.endpoint import completion, scripted_endpoint
from tests.training.checks import sampled_logprobs, train
from workbench.analysis.paired import compare
from workbench.runs.locate import open_run
from workbench.runs.records import Span, Status, TokenSequence, Turn

pytestmark = pytest.mark.training
MESSAGES = [{"role": "user", "content": "What is it?"}]


def load(folder):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(folder)


def distance(model, run):
    sequences = [each for _, own in recorded(run, "after") for each in own]
    then = [value for each in sequences for span in each.spans for value in span.logprobs]
    now = sampled_logprobs(model, sequences).tolist()
    return max(abs(a - b) for a, b in zip(then, now, strict=True))


def with_adapter(model):
    import torch
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(1)
    return get_peft_model(model, LoraConfig(r=4, target_modules=["v_proj", "up_proj"], init_lora_weights=False))


def record_after(writer, step, model, base):
    import torch
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(base)
    prompt = tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True)["input_ids"]
    reply = tokenizer.encode("It is 42.<|im_end|>", add_special_tokens=False)
    sequence = TokenSequence(ids=prompt + reply, spans=[Span(turn=0, start=len(prompt), logprobs=[0.0] * len(reply))])
    with torch.no_grad():
        sequence.spans[0].logprobs = sampled_logprobs(model, [sequence]).tolist()
    messages = [*MESSAGES, {"role": "assistant", "content": "It is 42."}]
    episode = records.episode("after", step, messages=messages, turns=[Turn(message=1, finish="stop")])
    writer.add_vocabulary({reply[-1]: ("<|im_end|>", True)})
    records.add_batch(writer, [[episode]], [sequence])
    writer.status(Status(state="finished", step=step))


def adapter_run(folder, base, sft=None):
    writer = begin(folder / "run", base)
    if sft:
        shutil.copytree(sft, writer.folder / "sft" / "model")
    model = with_adapter(load(sft or base))
    save(writer, 1, model.save_pretrained)
    record_after(writer, 1, model, base)
    return writer.folder


def exported(run, out, *options):
    return json.loads(lwb("export", run, out, "--json", *options).stdout)


@pytest.fixture
def sft_model(tiny_model, tmp_path):
    import torch

    model = load(shutil.copytree(tiny_model, tmp_path / "sft"))
    with torch.no_grad():
        model.model.layers[0].mlp.down_proj.weight *= -2
    shutil.copytree(tiny_model, tmp_path / "tuned")
    model.save_pretrained(tmp_path / "tuned")
    (tmp_path / "tuned" / "generation_config.json").write_text("{}")
    return tmp_path / "tuned"


def test_an_adapter_is_merged_into_the_sft_model_and_gives_the_recorded_log_probs(tiny_model, sft_model, tmp_path):
    run = adapter_run(tmp_path, tiny_model, sft_model)
    result, model = exported(run, tmp_path / "out"), load(tmp_path / "out")
    assert distance(model, run) < 1e-4 < 0.05 < distance(load(sft_model), run)
    assert not list((tmp_path / "out").glob("adapter*"))
    assert model.generation_config.eos_token_id == [model.config.eos_token_id]
    found = result["reloaded"]
    assert found["from_record"] < 1e-4 < 0.02 < found["from_base"]
    assert (found["prompts"], result["warnings"]) == (1, [])
    assert found["effect_kept"] == pytest.approx(1, abs=1e-3)


def test_a_merge_that_rounds_off_a_small_update_says_how_much_it_kept(tiny_model, tmp_path):
    import torch

    base = shutil.copytree(tiny_model, tmp_path / "base")
    load(tiny_model).bfloat16().save_pretrained(base)
    writer, model = begin(tmp_path / "run", base), with_adapter(load(base).float())
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight *= 3e-4 if "lora_B" in name else 1
    save(writer, 1, model.save_pretrained)
    record_after(writer, 1, model, base)
    result = exported(writer.folder, tmp_path / "out", "--dtype", "bfloat16")
    sequences = [each for _, own in recorded(writer.folder, "after") for each in own]
    with torch.no_grad():
        before, wanted, merged = (
            sampled_logprobs(each, sequences) for each in (load(base).float(), model, load(tmp_path / "out").float())
        )
    slope = float((merged - before) @ (wanted - before) / (wanted - before).square().sum())
    assert result["reloaded"]["effect_kept"] == pytest.approx(slope, abs=0.02) and abs(slope - 1) > 0.1
    assert ["rounded off part of the update" in warning for warning in result["warnings"]] == [True]


@pytest.mark.long
def test_an_adapter_alone_loads_onto_its_included_base(tiny_model, sft_model, tmp_path):
    run = adapter_run(tmp_path, tiny_model, sft_model)
    assert exported(run, tmp_path / "out", "--adapter")["reloaded"]["from_record"] < 1e-4
    assert distance(load(tmp_path / "out"), run) < 1e-4


@pytest.mark.long
def test_a_run_of_sft_alone_gives_that_model_and_warns_of_another_template(tiny_model, sft_model, tmp_path):
    writer = begin(tmp_path / "run", tiny_model)
    record_after(writer, 0, load(sft_model), tiny_model)
    template = sft_model / "chat_template.jinja"
    template.write_text("Be kind." + template.read_text())
    shutil.copytree(sft_model, writer.folder / "sft" / "model")
    result = exported(writer.folder, tmp_path / "out", "--dtype", "float16")
    assert (result["checkpoint"], str(load(tmp_path / "out").dtype)) == ("sft", "torch.float16")
    assert result["reloaded"]["from_record"] < 0.01
    assert ["writes 'Be kind.<|im_start|>user" in warning for warning in result["warnings"]] == [True]


@pytest.mark.long
@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"lora_alpha": 0}, 1, "gives exactly its base's log-probs"),
        ({"target_modules": ["v_proj"]}, 1, "the adapter and its base disagree on 4 tensors"),
        ({"lora_alpha": 64}, 0, "It does not sample as the run's policy did"),
    ],
)
def test_an_adapter_that_has_lost_its_settings_is_caught(tiny_model, tmp_path, change, status, message):
    run = adapter_run(tmp_path, tiny_model)
    settings = run / "checkpoints" / "checkpoint-1" / "adapter_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | change))
    done = lwb("export", run, tmp_path / "out", expect=status)
    assert message in done.stdout + done.stderr
    assert [path.name for path in tmp_path.iterdir() if path != run] == ["out"] * (not status)


@pytest.mark.long
@pytest.mark.parametrize("tuner", ["lora", "full"])
def test_a_trained_run_gives_the_model_that_it_evaluated(tiny_model, tmp_path, tuner):
    training = {"tuner": tuner, "steps": 2, "learning_rate": 3e-3, "top_p": 0.9, "temperature": 0.8}
    splits = {"train": "train.jsonl", "test": "train.jsonl"}
    run = train(tmp_path, tiny_model, tasks_for("plain", "tool"), training=training, tasks_section=splits)
    result = exported(run.rename(tmp_path / "moved"), tmp_path / "out")
    assert result["reloaded"]["from_record"] < 1e-3 < 0.02 < result["reloaded"]["base_from_record"]
    assert result["warnings"] == []
    copy, evaluate, comparing = (shlex.split(command)[1:] for command in result["confirm"])
    shutil.copy(*copy)
    lwb(*evaluate)
    said = lwb(*comparing).stdout
    assert "moved-export-eval" in said and "nothing can be paired" not in said


@pytest.mark.long
def test_a_vision_language_model_comes_with_its_processor(tmp_path):
    from transformers import AutoModelForImageTextToText, AutoProcessor

    from workbench.training.models.files import locate

    writer = begin(tmp_path / "run", name := "HuggingFaceTB/SmolVLM-256M-Instruct")
    base = AutoModelForImageTextToText.from_pretrained(name)
    save(writer, 1, with_adapter(base).save_pretrained)
    out = tmp_path / "out"
    assert exported(writer.folder, out)["reloaded"]["from_base"] > 0.01
    assert type(AutoModelForImageTextToText.from_pretrained(out)) is type(base)
    processor = AutoProcessor.from_pretrained(out)
    assert processor.image_processor.size == AutoProcessor.from_pretrained(name).image_processor.size
    assert processor.chat_template == locate(name).json("chat_template.json")["chat_template"]


@pytest.mark.long
def test_the_exported_demo_model_keeps_its_score_under_plain_transformers(tmp_path):
    """WORKBENCH_TEST_DEMO_RUN names a finished demo of seed 0, to save training one."""
    import torch
    from transformers import AutoTokenizer

    if not (run := os.environ.get("WORKBENCH_TEST_DEMO_RUN")):
        lwb("demo", "--output", run := tmp_path / "demo", "--plain", "--set", "evaluation.limit=64", timeout=3600)
    print(lwb("export", run, tmp_path / "out").stdout)
    model, tokenizer = load(tmp_path / "out"), AutoTokenizer.from_pretrained(tmp_path / "out")
    turn, after = threading.Lock(), episodes_of(run, "after")
    start = after[0].turns[0].message
    task_of = {episode.messages[start - 1]["content"]: episode.task_id for episode in after}

    def answer(body):
        with turn:
            prompt = tokenizer.apply_chat_template(body["messages"], add_generation_prompt=True, return_tensors="pt")
            # The run's own seed for this call, so that the same model draws the same tokens.
            task, call = task_of[body["messages"][start - 1]["content"]], (len(body["messages"]) - start) // 2
            dice = random.Random(zlib.crc32(f"0 {task} 1".encode()) + call)

            def draw(_, logits):
                sums = (logits[0].double() / body["temperature"]).softmax(-1).cumsum(-1)
                return torch.nn.functional.one_hot((sums <= dice.random()).sum(), len(sums))[None].log()

            options = {"max_new_tokens": body["max_tokens"], "do_sample": False, "logits_processor": [draw]}
            ids = model.generate(**prompt, **options)[0, prompt["input_ids"].shape[1] :]
            finish = "stop" if ids[-1] == tokenizer.eos_token_id else "length"
            return 200, completion(tokenizer.decode(ids, skip_special_tokens=True), finish)

    with scripted_endpoint(answer) as url:
        options = "--endpoint", url, "--output", tmp_path / "eval", "--set", "agent.concurrency=4"
        lwb("eval", Path(run, "project", "workbench.yaml"), *options, "--limit", len(after), timeout=1800)
    demo, again = open_run(str(run)), open_run(str(tmp_path / "eval"))
    indexes = {batch.phase: each.index(batch) for each in (demo, again) for batch in each.batches()}
    gain, kept = (compare(indexes[phase], indexes["eval"]).components["correct"] for phase in ("before", "after"))
    replies = {episode.task_id: episode.response for episode in after}
    same = sum(episode.response == replies[episode.task_id] for episode in episodes_of(tmp_path / "eval"))
    print(f"correct: base {gain.before:.3f}, run {kept.before:.3f}, export {kept.after:.3f}; {same} responses equal")
    assert (gain.verdict, kept.verdict, kept.tasks) == ("higher", "no clear difference", len(replies))
    assert abs(kept.difference) < 0.05
