# Two real models behind a real LiteLLM proxy, on this machine. From the root of a checkout:
#   python -m benchmarks.real_models --model chat --model tools -- fleet experiment docs/smollm2-experiment.yaml
name: smollm2-360m
hypothesis: SmolLM2-360M answers more reasoning questions correctly than SmolLM2-135M.
suites: [basic-reasoning]
baseline:
  model: chat # The proxy's alias for SmolLM2-135M-Instruct.
change:
  model: tools # And for SmolLM2-360M-Instruct.
repeats: 3
local: 1
