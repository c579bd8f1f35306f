"""Draws folded stacks as a flame graph: one SVG file, with no script."""

import colorsys
import functools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..log.folded import Stacks

UNPRIVILEGED_SUFFIX = "_[u]"

# In pixels.
WIDTH = 1200
MARGIN = 10
HEADER = 56
ROW = 18
FONT = 12
LETTER = 7.3
PADDING = 3
# Narrower boxes cannot be seen, and their towers would leave a blank space.
NARROWEST = 0.5

# Each kind's hue and saturation. Amber and blue differ to every eye.
PRIVILEGED, UNPRIVILEGED, OTHER = "privileged", "unprivileged", "other"
COLOURS = {PRIVILEGED: (0.08, 0.9), UNPRIVILEGED: (0.58, 0.8), OTHER: (0, 0)}


@dataclass
class Node:
    name: str
    count: int = 0
    callees: dict[str, "Node"] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        if self.name.endswith(UNPRIVILEGED_SUFFIX):
            return UNPRIVILEGED
        return OTHER if self.name.startswith("[") else PRIVILEGED


def build_tree(stacks: Stacks) -> Node:
    root = Node("[all]", stacks.total())
    for stack, count in stacks.items():
        node = root
        for name in stack.split(";"):
            node = node.callees.setdefault(name, Node(name))
            node.count += count
    return root


def lay_out(root: Node) -> Iterator[tuple[Node, int, int]]:
    """Each node, its depth, and how many samples lie to its left."""
    waiting = [(root, 0, 0)]
    while waiting:
        node, depth, left = waiting.pop()
        yield node, depth, left
        for name in sorted(node.callees):
            waiting.append((node.callees[name], depth + 1, left))
            left += node.callees[name].count


def colour(kind: str, name: str) -> str:
    """The shade follows from the name, so a function keeps it everywhere."""
    hue, saturation = COLOURS[kind]
    lightness = 0.62 + 0.2 * (zlib.crc32(name.encode()) % 256) / 256
    return "#" + "".join(f"{round(255 * part):02x}" for part in
                         colorsys.hls_to_rgb(hue, lightness, saturation))


def fit(name: str, width: float) -> str:
    room = int((width - 2 * PADDING) / LETTER)
    if len(name) <= room:
        return name
    return name[:room - 2] + ".." if room > 3 else ""


@functools.lru_cache(maxsize=4096)
def spell(length: float) -> str:
    return f"{round(length, 2):g}"


def add(parent: Element, tag: str, text: str = "", **attributes: float | str
        ) -> Element:
    element = ElementTree.SubElement(parent, tag, {
        name: value if isinstance(value, str) else spell(value)
        for name, value in attributes.items()})
    # XML has no way to write a control character.
    element.text = (text if text.isprintable()
                    else "".join(filter(str.isprintable, text)))
    element.tail = "\n"
    return element


def add_header(svg: Element, title: str) -> None:
    add(svg, "rect", width="100%", height="100%", fill="white")
    add(svg, "text", title, x=MARGIN, y=ROW + PADDING,
        style="font-weight:bold")
    for index, kind in enumerate((PRIVILEGED, UNPRIVILEGED)):
        x = MARGIN + index * 16 * LETTER
        add(svg, "rect", x=x, y=2 * ROW - FONT / 2, width=FONT, height=FONT,
            fill=colour(kind, ""))
        add(svg, "text", kind, x=x + ROW, y=2 * ROW + FONT / 3)


def graph(stacks: Stacks, title: str, unit: str) -> Element:
    """Callers lie below their callees. Pointing at a box gives its count."""
    root = build_tree(stacks)
    scale = (WIDTH - 2 * MARGIN) / root.count
    boxes = [box for box in lay_out(root) if box[0].count * scale >= NARROWEST]
    rows = 1 + max(depth for _, depth, _ in boxes)
    height = HEADER + rows * ROW + MARGIN
    svg = Element("svg", {
        "xmlns": "http://www.w3.org/2000/svg", "width": str(WIDTH),
        "height": str(height), "viewBox": f"0 0 {WIDTH} {height}",
        "font-family": "monospace", "font-size": str(FONT)})

    add_header(svg, f"{title}: {root.count} {unit}")
    for node, depth, left in boxes:
        x, y = MARGIN + left * scale, HEADER + (rows - 1 - depth) * ROW
        width = node.count * scale
        group = add(svg, "g", **{"class": node.kind})
        add(group, "title", f"{node.name}: {node.count} {unit}, "
            f"{node.count / root.count:.1%}")
        # The gap parts neighbours, but must not swallow a narrow box.
        add(group, "rect", x=x, y=y, width=max(width - 1, width / 2),
            height=ROW - 1, fill=colour(node.kind, node.name))
        if label := fit(node.name, width):
            add(group, "text", label, x=x + PADDING, y=y + FONT + 1)
    return svg


def draw(stacks: Stacks, title: str, unit: str) -> str:
    return ElementTree.tostring(
        graph(stacks, title, unit), encoding="unicode") + "\n"
