"""Trains a tiny random model with stock ms-swift or TRL: `python stock_trainers.py swift|swift-turns|trl|trl-plain`.

Everything is written under the working folder, and the run goes to `out`.
"""

import json
import sys
from pathlib import Path

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = {"role": "system", "content": "Be brief."}
TASKS = [
    {"messages": [SYSTEM, {"role": "user", "content": f"What is {a} + 2?"}], "solution": str(a + 2)} for a in range(8)
]


def vowels(completions, **_):
    texts = [each if isinstance(each, str) else each[-1]["content"] for each in completions]
    return [sum(letter in "aeiou" for letter in text) / 10 for text in texts]


def even(completions, solution, **_):
    """Does not apply to the tasks with an odd answer."""
    return [
        None if int(answer) % 2 else score * 10 % 2 for score, answer in zip(vowels(completions), solution, strict=True)
    ]


def make_model():
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    config = AutoConfig.from_pretrained(BASE, num_attention_heads=2, num_key_value_heads=1, **sizes)
    AutoModelForCausalLM.from_config(config).save_pretrained("tiny")
    AutoTokenizer.from_pretrained(BASE).save_pretrained("tiny")


def swift(turns):
    from swift.pipelines import rlhf_main
    from swift.rewards import ORM, orms
    from swift.rollout.multi_turn import MultiTurnScheduler, multi_turns

    class Vowels(ORM):
        def __call__(self, completions, **columns):
            return vowels(completions)

    class Even(ORM):
        def __call__(self, completions, **columns):
            return even(completions, **columns)

    class Again(MultiTurnScheduler):
        def check_finished(self, infer_request, response_choice, current_turn):
            return current_turn >= 2

        def step(self, infer_request, response_choice, current_turn):
            infer_request.messages.append({"role": "user", "content": "Try again."})
            return {"infer_request": infer_request}

    orms.update(vowels=Vowels, even=Even)
    multi_turns["again"] = Again
    Path("tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in TASKS))
    flags = """--rlhf_type grpo --model tiny --model_type llama --template chatml --check_model false --use_cpu true
        --use_vllm false --torch_dtype float32 --dataset tasks.jsonl --output_dir out --report_to none
        --reward_funcs vowels even --reward_weights 1 0.5 --num_generations 3 --per_device_train_batch_size 6
        --gradient_accumulation_steps 1 --max_completion_length 5 --max_steps 4 --save_steps 4 --logging_steps 1
        --log_completions true --dataloader_num_workers 0 --beta 0 --gradient_checkpointing false"""
    if turns:
        flags += " --multi_turn_scheduler again --max_turns 2 --num_iterations 2 --log_entropy true"
    else:
        flags += " --val_dataset tasks.jsonl#2 --eval_steps 2 --per_device_eval_batch_size 3"
    rlhf_main(flags.split())


def trl(plain):
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    rows = [{"prompt": task["messages"][1]["content"] if plain else task["messages"]} | task for task in TASKS]
    tasks = Dataset.from_list(rows).remove_columns("messages")
    config = GRPOConfig(
        output_dir="out",
        use_cpu=True,
        bf16=False,
        report_to="none",
        reward_weights=[1, 0.5],
        num_generations=3,
        per_device_train_batch_size=6,
        per_device_eval_batch_size=6,
        max_completion_length=5,
        max_steps=4,
        save_steps=4,
        logging_steps=1,
        log_completions=True,
        gradient_checkpointing=False,
        **({"num_iterations": 2} if plain else {"eval_strategy": "steps", "eval_steps": 3}),
    )
    GRPOTrainer("tiny", [vowels, even], config, tasks, tasks.select(range(2))).train()


if __name__ == "__main__":
    make_model()
    trainer, _, variant = sys.argv[1].partition("-")
    {"swift": swift, "trl": trl}[trainer](bool(variant))
