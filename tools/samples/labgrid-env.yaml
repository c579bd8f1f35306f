# A labgrid target in QEMU, for labgrid_test.py. For a board, list its own power and console
# drivers instead, and have it boot Plumb from a USB stick or the network.
targets:
  main:
    drivers:
      QEMUDriver:
        qemu_bin: qemu
        machine: q35
        cpu: max
        memory: 4G
        extra_args: -nodefaults -nic none -smp 4
        bios: firmware
        kernel: plumb
        # --known excuses a fault of QEMU 7.2.
        boot_args: --takeover --known=mm.shootdown.large-code
tools:
  qemu: /usr/bin/qemu-system-x86_64
images:
  firmware: /usr/share/ovmf/OVMF.fd
  plumb: /usr/local/lib/plumb/x86_64/plumb.efi
