# Geometry problems with diagrams. Data: Geometry3K, by Lu et al. (github.com/lupantech/InterGPS). MIT licence.
# The training settings are those of EasyR1's example, which gives this model two large GPUs, and the 7B eight.
version: 1
name: geometry3k
model: Qwen/Qwen2.5-VL-3B-Instruct
tasks:
  train: data/train.jsonl
  validation: data/validation.jsonl
  test: data/test.jsonl
  template: |-
    {prompt}

    First reason between <think> and </think>. Then put the final answer in \boxed{}.
agent:
  kind: chat
  concurrency: 256
reward:
  components:
    correct: {scorer: math, weight: 0.9}
    format: {scorer: format, weight: 0.1, pattern: '<think>.*</think>.*\\boxed\{.*\}.*'}
hardware:
  preset: auto
training:
  steps: 60 # 15 passes over the tasks
  tasks_per_step: 512
  samples_per_task: 5
  updates_per_step: 4
  max_tokens: 2048
  context: 4096
  max_pixels: 4194304
  tuner: full
  learning_rate: 1.0e-6
  beta: 0.01
  save_every: 5
  keep_checkpoints: 3
  swift_args:
    loss_type: dapo # only for its mean over tokens
    epsilon: 0.2
    epsilon_high: 0.3
    delta: 3 # the dual clip
    weight_decay: 0.01
    max_grad_norm: 1.0
    freeze_vit: false
    freeze_aligner: false
evaluation:
  temperature: 0.6
