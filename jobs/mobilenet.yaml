# yaml-language-server: $schema=../schemas/job.json
# The full MobileNetV1 (224 x 224, untrained weights) on this machine.
name: mobilenet
model:
  builtin: mobilenet_v1
devices: local
tuning:
  trials: 1000
