"""An example external pass: pins a blocked layout if it costs at most SLACK times the minimum.

weft plan GRAPH --program 'python3 prefer_blocked.py' --explain
"""

import sys
from typing import Any

import yaml

SLACK = 1.5


def get_output_layout(candidate: dict[str, Any]) -> str:
    layout = candidate["layout"]  # a list if the node has several outputs
    return str(layout[0] if isinstance(layout, list) else layout)


graph = yaml.load(sys.stdin, yaml.CSafeLoader)
for node in graph["nodes"]:
    # Skip candidates with a streamed input: their cost is counted in the producer's step.
    candidates = [c for c in node["info"].get("candidates", []) if "streamed" not in c["reads"]]
    blocked = [c for c in candidates if get_output_layout(c).startswith("nC")]
    if not blocked or node.get("workspace"):
        continue  # the built-in layout pass selects the kernels of unpinned nodes
    best = min(blocked, key=lambda c: c["us"])
    if best["us"] <= SLACK * min(c["us"] for c in candidates):
        node.update(kernel=best["kernel"], layout=best["layout"])
yaml.dump(graph, sys.stdout, yaml.CSafeDumper)
