"""Times one baseline on one exported model, as benchmarks.baselines does on the suite.

usage: python -m benchmarks.models.baselines SETUP THREADS SECONDS NAME BATCH DIRECTORY
"""

import json
import sys
from pathlib import Path

from benchmarks.baselines import measure
from benchmarks.models.zoo import get_case

if __name__ == "__main__":
    setup, threads, seconds, name, batch, directory = sys.argv[1:]
    case = get_case(name, int(batch), Path(directory))
    print(json.dumps(measure(setup, case, int(threads), float(seconds))))
