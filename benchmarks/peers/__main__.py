"""Times one peer, after its imports: `python -m peers MODULE.FUNCTION TASK_JSON`."""

import json
import sys
import time
from importlib import import_module

from peers import Prepared, Task

module, name = sys.argv[1].split(".")
peers = import_module(f"peers.{module}")
function = getattr(peers, name)
task = Task(**json.loads(sys.argv[2]))
seconds = []
call = function.prepare(task) if isinstance(function, Prepared) else lambda: function(task)
# A call that takes microseconds needs many more runs to show its best.
least = getattr(peers, "SECONDS", 0.3) if isinstance(function, Prepared) else 0
while len(seconds) < task.repeats or sum(seconds) < least:
    start = time.perf_counter()
    answer = call()
    seconds.append(time.perf_counter() - start)
json.dump({"seconds": min(seconds), "answer": answer}, sys.stdout)
