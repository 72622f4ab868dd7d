"""Times one peer, after its imports: `python -m peers MODULE.FUNCTION TASK_JSON`."""

import json
import sys
import time
from importlib import import_module

from peers import Task

module, name = sys.argv[1].split(".")
function = getattr(import_module(f"peers.{module}"), name)
task = Task(**json.loads(sys.argv[2]))
seconds = []
for _ in range(task.repeats):
    start = time.perf_counter()
    answer = function(task)
    seconds.append(time.perf_counter() - start)
json.dump({"seconds": min(seconds), "answer": answer}, sys.stdout)
