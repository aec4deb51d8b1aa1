# yaml-language-server: $schema=schemas/inventory.json
# Devices with the same key are a pool of the same hardware. A job names the key.
# Every key is described in docs/inventory.md.
devices:
  - name: this-machine
    key: local
    transport: local
    threads: 1

  # An example: put in your board's address. It needs only sshd, as a runtime is pushed to it.
  - name: pi-1
    key: rpi4
    transport: ssh
    host: pi-1.lab.invalid
    user: pi

  # An example: put in the serial that `adb devices` shows for your phone.
  - name: pixel-7
    key: android
    transport: adb
    serial: 2A111FDH200XYZ
