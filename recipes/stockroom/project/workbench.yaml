# A small model learns which of three tools answers a question, with a larger one to help.
# Name your helper below, then run `lwb synthesize .` and `lwb run .`
version: 1
name: stockroom
model: HuggingFaceTB/SmolLM2-135M-Instruct
tasks:
  train: data/train.jsonl
  test: data/test.jsonl
agent:
  kind: environment
  entry: stockroom.py:Stockroom
  max_turns: 3
  timeout: 60
reward:
  components:
    correct: {scorer: math}
hardware:
  sampler: transformers # vLLM takes longer to start than this run takes
training:
  steps: 8
  tasks_per_step: 4
  samples_per_task: 4
  max_tokens: 10
  context: 256
  learning_rate: 3.0e-4
evolve:
  helper:
    url: http://127.0.0.1:8000/v1 # any OpenAI-compatible endpoint
    model: Qwen/Qwen3-32B
    # api_key_env: HELPER_API_KEY
  synthesis:
    profile: >-
      A clerk asks about the items in a stockroom, such as bolts, nails, hinges, ropes, lamps or cables.
      count(ITEM), price(ITEM) and shelf(ITEM) each give a number. One call answers a question.
    explorations: 12
    max_turns: 6
  experience:
    share: 0.5
    lessons: 1 # more would not fit this small context
  credit:
    alpha: 0.1
