# Runs Plumb on a LAVA QEMU device. Point the two URLs at your own server.
# For a board, keep the test action and use the board's own deploy and boot actions.
job_name: plumb
device_type: qemu
visibility: public
priority: medium
context:
  arch: amd64
  machine: q35
  cpu: max
  memory: 4096
timeouts:
  job:
    minutes: 10
  action:
    minutes: 5

actions:
- deploy:
    to: tmpfs
    images:
      firmware:
        url: file:///usr/share/ovmf/OVMF.fd
        image_arg: -bios {firmware}
      plumb:
        url: file:///usr/local/lib/plumb/x86_64/plumb.efi
        # --known excuses a fault of QEMU 7.2.
        image_arg: -smp 4 -kernel {plumb} -append "--finish=halt --known=mm.shootdown.large-code"

- boot:
    method: qemu
    media: tmpfs

# A skip or a known failure also begins with "ok", so the pattern waits for the whole line and
# takes the word after the "#". LAVA does not check the plan, so the end line's verdict becomes
# the case "end".
- test:
    monitors:
    - name: plumb
      start: '# Plumb \d'
      end: ' pass=\d+ fail=\d+ skip=\d+'
      pattern: '\n(?=(?:(?:not )?ok \d+|# PLUMB) (?P<test_case_id>\S+)(?: verdict=|[^\n]*\n))(?:ok \d+ \S+ # |# PLUMB END verdict=)?(?P<result>ok|not ok|SKIP|XFAIL|pass|fail|usage)'
      fixupdict:
        ok: pass
        not ok: fail
        SKIP: skip
        XFAIL: skip
        usage: fail
