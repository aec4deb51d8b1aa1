# yaml-language-server: $schema=../schemas/job.json
# MobileNetV1 (untrained weights) on a phone's CPU against its Mali GPU.
# Needs the Android NDK and the relay toolchain.
name: mobilenet-opencl
model:
  builtin: mobilenet_v1
devices:
  - key: android
    target: &cpu llvm -mtriple=aarch64-linux-android -mattr=+neon
  - key: android
    target: {kind: opencl, device: mali, host: *cpu}
tuning:
  tuner: auto_scheduler
  trials: 2000  # For each of the two.
  builder: ndk
