"""What device trees mean, on blobs that dtc and QEMU make."""

from pathlib import Path
from typing import Any

import pytest

from tests.host.tools.inspect.inspect_support import inspect, run, witness

GIC = """
    interrupt-parent = <&gic>;
    gic: gic@8000000 {
        compatible = "vendor,gic", "arm,gic-v3";
        #interrupt-cells = <4>;
        #redistributor-regions = <2>;
        reg = <0 0x8000000 0 0x10000>, <0 0x8100000 0 0x40000>,
              <1 0 0 0x20000>, <0 0x8200000 0 0x2000>;
    };
"""


def compile_tree(folder: Path, body: str) -> Path:
    source, blob = folder / "board.dts", folder / "board.dtb"
    source.write_text("/dts-v1/; / { #address-cells = <2>; #size-cells = <2>;"
                      + body + "};")
    witness("dtc", "-o", blob, source)
    return blob


def parse(folder: Path, body: str) -> Any:
    return inspect("dtb", compile_tree(folder, body))


def test_cpus_are_enabled_and_unique(tmp_path: Path) -> None:
    found = parse(tmp_path, """
        cpus {
            #address-cells = <2>; #size-cells = <0>;
            cpu-map { reg = <0 7>; };
            cpu@1 { reg = <1 0x100>; status = "okay"; enable-method = "psci";
                    cpu-release-addr = <0 0xe0>; cpu@9 { reg = <0 9 0>; }; };
            cpu@2 { reg = <0 2>; status = "disabled"; };
            cpu@3 { reg = <0 3>; status = "fail"; enable-method = "psci"; };
            cpu@6 { reg = <0 6>; status = "disabled";
                    enable-method = "psci"; };
            core@0 { device_type = "cpu"; reg = <0 0>;
                     enable-method = "spin-table";
                     cpu-release-addr = <2 0xd8>; };
            cpu@4 { reg = <1 0x100>; };
            cpu@5 { };
        };""")
    assert found["cpus"] == [{"id": 0x100000100}, {"id": 6},
                             {"id": 0, "release_address": 0x2000000d8}]


def test_a_cpus_node_is_one_cell(tmp_path: Path) -> None:
    found = parse(tmp_path, """
        cpus {
            #address-cells = <1>; #size-cells = <0>;
            cpu@0 { reg = <0>; numa-node-id = <3>; };
            cpu@1 { reg = <1>; numa-node-id = <0>; };
            cpu@2 { reg = <2>; numa-node-id = <0 1>; };
            cpu@3 { reg = <3>; };
        };""")
    assert [cpu.get("node") for cpu in found["cpus"]] == [3, 0, None, None]


@pytest.mark.parametrize("model, method, conduit", [
    ("arm,psci-1.0", "smc", "smc"), ("arm,psci-0.2", "hvc", "hvc"),
    ("arm,psci", "smc", None), ("arm,psci-1.0", "svc", None)])
def test_psci(tmp_path: Path, model: str, method: str, conduit: Any) -> None:
    found = parse(tmp_path, f"""firmware {{
        psci {{ compatible = "{model}"; method = "{method}"; }}; }};""")
    assert found.get("psci") == conduit


def test_gic_regions_and_named_timers(tmp_path: Path) -> None:
    found = parse(tmp_path, GIC + """
        timer { compatible = "arm,armv8-timer";
                interrupt-names = "virt", "phys";
                interrupts = <1 11 4 0>, <1 14 4 0>; };
        power { compatible = "vendor,soc-pmu"; reg = <0 0x1000 0 4>;
                interrupts = <1 1 4 0>; };
        pmu { compatible = "arm,cortex-a76-pmu"; interrupts = <1 7 4 0>; };""")
    assert found["gic"] == {
        "version": 3, "distributor": 0x8000000, "cpu_interface": 0,
        "redistributors": [{"base": 0x8100000, "bytes": 0x40000},
                           {"base": 1 << 32, "bytes": 0x20000}]}
    assert found["irqs"] == {"el1_timer": 30, "el2_timer": 0,
                             "virtual_timer": 27, "pmu": 23}


def test_only_private_gic_interrupts_count(tmp_path: Path) -> None:
    found = parse(tmp_path, GIC + """
        other: other { #interrupt-cells = <4>; };
        timer { compatible = "arm,armv8-timer"; interrupt-parent = <&other>;
                interrupts = <1 13 4 0>, <1 14 4 0>; };
        pmu { compatible = "arm,armv8-pmuv3"; interrupts = <0 7 4 0>; };""")
    assert set(found["irqs"].values()) == {0}


def test_a_vendors_gic_and_interrupts_extended(tmp_path: Path) -> None:
    found = parse(tmp_path, """
        gic: gic { compatible = "qcom,msm-qgic2"; #interrupt-cells = <3>;
                   reg = <0 0xb000000 0 0x1000>, <0 0xb002000 0 0x1000>; };
        timer { compatible = "arm,armv8-timer"; interrupts = <1 9 0>;
                interrupts-extended = <&gic 1 2 8>, <&gic 1 3 8>,
                                      <&gic 1 4 8>, <&gic 1 1 8>; };""")
    assert found["gic"]["version"] == 2
    assert found["irqs"] == {
        "el1_timer": 19, "virtual_timer": 20, "el2_timer": 17, "pmu": 0}


@pytest.mark.parametrize("board, note", [
    ("", "there is no GIC"), (GIC, "there is no timer"),
    (GIC + 'timer { compatible = "arm,armv8-timer"; };',
     "the timer has no private interrupt"),
    ('mmu { compatible = "vendor,mmu"; #iommu-cells = <0>; };',
     "left alone, such as mmu (vendor,mmu)")],
    ids=["gic", "timer", "interrupt", "iommu"])
def test_what_is_missing_is_named(tmp_path: Path, board: str, note: str
                                  ) -> None:
    assert note in run("dtb", compile_tree(tmp_path, board)).stderr


def console_board(path: str, uart: str, ranges: str = "ranges;") -> str:
    return f"""
        aliases {{ serial10 = "/nowhere"; serial1 = "/soc/bus/serial@40";
                   soc = "/soc"; loop = "loop"; }};
        chosen {{ stdout-path = "{path}"; }};
        soc {{
            #address-cells = <1>; #size-cells = <1>;
            ranges = <0 0 0x50000000 0x40>, <0x40 0x10 0x1000 0x10000>;
            bus {{
                #address-cells = <1>; #size-cells = <1>; {ranges}
                serial@40 {{ reg = <0x40 0x20>; {uart} }};
            }};
        }};"""


@pytest.mark.parametrize("path", [
    "serial1", "serial1:115200n8", "/soc/bus/serial@40:9600/x",
    "/soc/bus/serial", "soc/bus/serial@40"])
def test_stdout_path_spellings(tmp_path: Path, path: str) -> None:
    found = parse(tmp_path, console_board(path, 'compatible = "arm,pl011";'))
    assert found["console"] == {
        "kind": "pl011", "space": "memory", "address": 0x1000001000,
        "stride": 4, "width": 4, "source": "device tree"}


@pytest.mark.parametrize("properties, offset, stride, width", [
    ("", 0, 1, 1), ("reg-shift = <2>;", 0, 4, 1),
    ("reg-shift = <2>; reg-io-width = <4>; reg-offset = <8>;", 8, 4, 4)])
def test_16550_behind_two_buses(tmp_path: Path, properties: str, offset: int,
                                stride: int, width: int) -> None:
    console = parse(tmp_path, console_board(
        "serial1", 'compatible = "vendor,uart", "snps,dw-apb-uart";'
        + properties, "ranges = <0 0x200 0x100>;"))["console"]
    assert (console["kind"], console["address"]) == (
        "16550", 0x1000001200 + offset)
    assert (console["stride"], console["width"]) == (stride, width)


@pytest.mark.parametrize("model", [
    "mediatek,mt6577-uart", "ti,am654-uart", "nvidia,tegra20-uart",
    "brcm,bcm2835-aux-uart", "mrvl,mmp-uart"])
def test_a_vendors_16550_has_a_word_for_each_register(
        tmp_path: Path, model: str) -> None:
    console = parse(tmp_path, console_board(
        "serial1", f'compatible = "vendor,new", "{model}";'))["console"]
    assert (console["kind"], console["stride"], console["width"]) == (
        "16550", 4, 4)


@pytest.mark.parametrize("board, note", [
    (console_board("serial1", 'compatible = "vendor,uart";'),
     "serial@40 (vendor,uart): an unknown kind"),
    (console_board("serial1", 'compatible = "ns16550a"; big-endian;'),
     "unknown kind"),
    (console_board("serial1", 'compatible = "ns16550a"; reg-shift = <32>;'),
     "register width"),
    (console_board("serial1", 'compatible = "ns16550a"; status = "disabled";'),
     "it is disabled"),
    ("", "there is no stdout-path"),
    (console_board("serial1", 'compatible = "ns16550a";', ""), "usable reg"),
    (console_board("serial", 'compatible = "ns16550a";'), "names no node"),
    (console_board("loop", 'compatible = "ns16550a";'), "names no node"),
], ids=["unknown", "big-endian", "shift", "disabled", "absent", "no-ranges",
        "no-alias", "alias-loop"])
def test_unusable_consoles(tmp_path: Path, board: str, note: str) -> None:
    result = run("dtb", compile_tree(tmp_path, board))
    assert "console: none\n" in result.stdout
    assert note in result.stderr


def test_ecam_bases_are_those_of_bus_zero(tmp_path: Path) -> None:
    host = 'compatible = "pci-host-ecam-generic";'
    found = parse(tmp_path, f"""
        a {{ {host} reg = <0 0x40000000 0 0x1000000>; }};
        b {{ {host} reg = <1 0 0 0x10000000>; bus-range = <0x10 0x1f>;
             linux,pci-domain = <7>; }};
        c {{ {host} reg = <2 0 0 0x10000000>; status = "disabled"; }};
        d {{ {host} reg = <3 0 0 0x10000000>; bus-range = <0 0x100>; }};""")
    assert found["ecam"] == [
        {"segment": 0, "base": 0x40000000, "first_bus": 0, "last_bus": 15},
        {"segment": 7, "base": 0xff000000, "first_bus": 16, "last_bus": 31}]


@pytest.mark.parametrize("ranges", ["ranges;", ""])
def test_no_map_ranges(tmp_path: Path, ranges: str) -> None:
    found = parse(tmp_path, f"""
        reserved-memory {{
            #address-cells = <2>; #size-cells = <1>; {ranges}
            a {{ no-map; reg = <1 0 0x1000>, <2 0 0x2000>; }};
            b {{ reg = <3 0 0x1000>; }};
            c {{ no-map; size = <0x1000>; }};
            d {{ no-map; reg = <4 0 0x1000>; status = "disabled"; }};
        }};""")
    assert found["no_map"] == [{"base": 1 << 32, "bytes": 0x1000},
                               {"base": 2 << 32, "bytes": 0x2000}]


@pytest.mark.parametrize("gic, cpus, regions, el2, psci", [
    (2, 2, 0, "off", "hvc"), (3, 130, 2, "on", "smc")])
def test_qemu_virt(tmp_path: Path, gic: int, cpus: int, regions: int,
                   el2: str, psci: str) -> None:
    blob = tmp_path / "virt.dtb"
    witness("qemu-system-aarch64", "-nodefaults", "-nic", "none", "-display",
            "none", "-cpu", "cortex-a57", "-smp", str(cpus), "-M",
            f"virt,gic-version={gic},virtualization={el2},dumpdtb={blob}")
    found = inspect("dtb", blob)

    assert [cpu["id"] for cpu in found["cpus"]] == [
        i // 16 << 8 | i % 16 for i in range(cpus)]
    assert found["psci"] == psci
    assert found["gic"]["version"] == gic
    assert found["gic"]["distributor"] == 0x8000000
    assert found["gic"]["cpu_interface"] == (0x8010000 if gic == 2 else 0)
    assert len(found["gic"]["redistributors"]) == regions
    assert found["irqs"] == {"el1_timer": 30, "el2_timer": 26,
                             "virtual_timer": 27, "pmu": 23}
    assert found["console"]["address"] == 0x9000000
    assert found["ecam"] == [{"segment": 0, "base": 0x4010000000,
                              "first_bus": 0, "last_bus": 255}]


SMMUS = """
    one: smmu@10000 { compatible = "arm,smmu-v3"; #iommu-cells = <1>;
                      reg = <0 0x10000 0 0x20000>; dma-coherent; };
    old: smmu@50000 { compatible = "arm,mmu-500"; #iommu-cells = <2>;
                      reg = <0 0x50000 0 0x8000>; };
    off: smmu@90000 { compatible = "arm,smmu-v3"; #iommu-cells = <1>;
                      reg = <0 0x90000 0 0x20000>; status = "disabled"; };
"""


def test_iommus_and_the_devices_behind_them(tmp_path: Path) -> None:
    found = parse(tmp_path, SMMUS + """
        usb { iommus = <&old 5 0xff>, <&off 6>, <&one 0x20007>; };
        pcie { device_type = "pci"; linux,pci-domain = <3>; dma-coherent;
               dma-ranges = <0x2000000 0 0x80000000 0 0x80000000 0x1f 0>;
               iommu-map = <0x100 &one 0x10000 0x200>;
               iommu-map-mask = <0xfff8>;
               port { device_type = "pci"; }; };""")
    host = {"segment": 3, "coherent": True, "address_bits": 36}
    assert found["iommus"] == [
        {"kind": "SMMUv3", "base": 0x10000, "bytes": 0x20000,
         "coherent": True},
        {"kind": "SMMUv2", "base": 0x50000, "bytes": 0x8000}]
    assert found["dma_scopes"] == [
        {"kind": "streams", "iommu": 1, "first": 5, "last": 5},
        {"kind": "streams", "iommu": 0, "first": 0x20007, "last": 0x20007},
        {"kind": "segment", **host},
        {"kind": "ids", "iommu": 0, "first": 0x100, "last": 0x2ff,
         "mask": 0xfff8, "first_stream": 0x10000, **host}]


@pytest.mark.parametrize("mask", ["", "0"], ids=["four cells", "five"])
def test_an_iommu_map_with_or_without_masks(tmp_path: Path, mask: str) -> None:
    """Twenty entries fill a whole number of either size."""
    entries = ", ".join(f"<{i * 0x100} &old {0x1400 + i} {mask} 1>"
                        for i in range(20))
    found = parse(tmp_path, SMMUS + f"""
        pcie {{ device_type = "pci"; iommu-map = {entries}; }};""")
    assert [(each["first"], each["last"], each["first_stream"])
            for each in found["dma_scopes"][1:]] == [
        (i * 0x100, i * 0x100, 0x1400 + i) for i in range(20)]


def test_the_largest_inbound_window_gives_the_offset(tmp_path: Path) -> None:
    found = parse(tmp_path, """
        pcie { device_type = "pci";
               dma-ranges = <0x3000000 0xff 0xfffff000 0x10 0x1000 0 0x1000>,
                            <0x3000000 0x10 0x2000 0 0x2000 0x10 0>; };""")
    assert found["dma_scopes"][0]["bus_offset"] == 0x10 << 32


def test_a_link_to_no_iommu_is_noted(tmp_path: Path) -> None:
    result = run("dtb", compile_tree(
        tmp_path, SMMUS + "usb { iommus = <0x77 5>; };"))
    assert "description of the IOMMUs is damaged" in result.stderr


def test_a_hosts_memory_ranges_are_translated_by_each_bus(
        tmp_path: Path) -> None:
    found = parse(tmp_path, """
        soc {
            #address-cells = <1>; #size-cells = <1>;
            ranges = <0 6 0 0x80000000>;
            pcie@0 {
                compatible = "pci-host-ecam-generic"; device_type = "pci";
                #address-cells = <3>; #size-cells = <2>;
                reg = <0 0x1000000>; linux,pci-domain = <2>;
                ranges = <0x01000000 0 0 0x1000000 0 0x10000>,
                         <0x82000000 0 0xc0000000 0x10000000 0 0x8000000>,
                         <0x43000000 1 0 0x40000000 0 0x40000000>,
                         <0x02000000 0 0xe0000000 0x90000000 0 0x100000>;
            };
        };""")
    assert found["apertures"] == [
        {"segment": 2, "bus_address": 0xc0000000, "base": 0x610000000,
         "bytes": 128 << 20, "prefetchable": False},
        {"segment": 2, "bus_address": 1 << 32, "base": 0x640000000,
         "bytes": 1 << 30, "prefetchable": True}]


def test_a_host_that_is_not_ecam_is_named(tmp_path: Path) -> None:
    result = run("dtb", compile_tree(tmp_path, """
        pcie@1 { compatible = "brcm,bcm2711-pcie"; device_type = "pci";
                 pci@0 { device_type = "pci"; }; };
        pcie@2 { compatible = "snps,dw-pcie"; device_type = "pci";
                 status = "disabled"; };"""))
    assert "not ECAM: pcie@1 (brcm,bcm2711-pcie)\n" in result.stderr
