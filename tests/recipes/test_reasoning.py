"""The `reasoning` recipe on the CPU, with and without its SFT. The figures in docs/measurements.md; -s prints them."""

import pytest

from tests.support.commands import lwb, recorded, steps_of
from tests.training.checks import distance
from workbench.config import editing

pytestmark = [pytest.mark.training, pytest.mark.long]


def test_grpo_starts_from_the_sft_model_and_with_a_higher_format_reward(shared_data, tmp_path):
    lwb("recipe", "reasoning", tmp_path / "p", "--hardware", "cpu", "--source", shared_data / "gsm8k")
    config = tmp_path / "p" / "workbench.yaml"
    one_step = {"tasks.test": editing.REMOVE, "tasks.validation": editing.REMOVE}
    one_step |= {"training.steps": 1, "training.tasks_per_step": 6}
    for name, changes in (("warm", one_step), ("cold", {"sft": editing.REMOVE})):
        editing.save(config, editing.edited(config.read_text(), changes))
        lwb("run", config, "--output", tmp_path / name, timeout=3600)

    warm, cold = (steps_of(tmp_path / name)[0].metrics["components/format"] for name in ("warm", "cold"))
    first_step = recorded(tmp_path / "warm", "train")
    models = (tmp_path / "warm" / "sft" / "model", "HuggingFaceTB/SmolLM2-135M-Instruct")
    to_sft, to_base = (distance(model, first_step, temperature=1) for model in models)
    print(f"format in {len(first_step)} episodes: {warm:.3f} after SFT, {cold:.3f} without")
    print(f"log-probs of step 1: {to_sft:.1e} from the SFT model's, {to_base:.1e} from the starting model's")
    assert round((warm - cold) * len(first_step)) >= 4
    assert to_sft < 1e-3 < to_base
