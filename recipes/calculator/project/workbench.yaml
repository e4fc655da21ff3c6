# A small model learns to call a calculator instead of guessing.
version: 1
name: calculator
model: HuggingFaceTB/SmolLM2-135M-Instruct
tasks:
  train: data/train.jsonl
  test: data/test.jsonl # run before and after training
agent:
  kind: python
  entry: agent.py:solve
  max_turns: 3
  timeout: 60
reward:
  success: correct
  components:
    correct: {scorer: math}
    tool: {scorer: python, entry: rewards.py:used_calculator, weight: 0.2}
hardware:
  sampler: transformers # vLLM takes longer to start than this run takes
  bfloat16: true
training:
  steps: 12
  tasks_per_step: 4
  samples_per_task: 4
  max_tokens: 14
  context: 256
  learning_rate: 3.0e-4
  save_every: 4
