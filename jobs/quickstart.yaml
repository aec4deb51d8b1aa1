# yaml-language-server: $schema=../schemas/job.json
# A reduced MobileNet on this machine: the whole flow in a few minutes.
name: quickstart
model:
  builtin: mobilenet_v1  # Untrained weights. For your own model, replace these three: path: net.onnx
  width: 0.25
  resolution: 96
devices: local
tuning:
  trials: 200
