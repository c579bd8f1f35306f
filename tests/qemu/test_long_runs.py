"""A run that goes round the log's ring several times."""

from plumblib.log import ktap
from plumblib.vm.machine import SERVICE_ADDRESS, Nic
from support.debugger import Debugger
from support.receivers import Listener, receiver

ROUNDS = 100
RING_BYTES = 24 << 10
SECOND_ARGUMENT = {"x86_64": "$rsi", "aarch64": "$x1"}


def test_the_uart_and_a_receiver_get_every_backtrace_and_the_end(lab):
    with receiver(Listener) as listener:
        debugger = Debugger(
            lab, "--takeover", "--run=selftest.crash", f"--repeat={ROUNDS}",
            "--net=dhcp", f"--report=tcp://{SERVICE_ADDRESS}:5140",
            "--finish=poweroff", cpu_count=1, memory_mib=512, window=None,
            nvme=False,
            nics=(Nic("virtio-net-pci", services=((5140, listener.relay),)),))
        debugger.run("hbreak *log_init", "continue",
                     f"set {SECOND_ARGUMENT[lab.arch]} = {RING_BYTES}")
        debugger.resume()
        debugger.guest.wait_for_report()
        debugger.guest.wait_for_exit()
        stream, = listener.wait_for(1)

    assert len(stream) > 3 * RING_BYTES
    assert b"not delivered" not in debugger.guest.serial
    for log in debugger.guest.serial, stream:
        report = ktap.parse(log)
        assert (report.defect, report.counts) == (None, (0, ROUNDS, 0))
        assert all(any("[0] " in note for note in each.notes)
                   for each in report.results)
