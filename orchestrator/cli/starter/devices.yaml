# yaml-language-server: $schema=schemas/inventory.json
# Devices with the same key are a pool of the same hardware. A job names the key.
devices:
  - name: this-machine
    key: local
    transport: local
    threads: 1

  # A Linux board. It needs only sshd: a runtime is pushed to it.
  # - name: pi-1
  #   key: rpi4
  #   transport: ssh
  #   host: pi@pi-1.lab.invalid

  # A phone, by the serial that `adb devices` shows.
  # - name: pixel-7
  #   key: android
  #   transport: adb
  #   serial: 2A111FDH200XYZ
