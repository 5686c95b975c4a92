# Each key is a flag of "plumbline serve": see docs/flags.md.
model: Qwen/Qwen3-0.6B
host: 127.0.0.1
port: 8000
# With an NVIDIA GPU, take the # off the next line. If the GPU is not ready, the start then fails and is tried again.
# device: cuda
