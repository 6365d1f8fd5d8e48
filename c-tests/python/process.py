"""Signals, threads and forks. `traces` has three messages, and `long` has seven batches of calls."""

import logging
import multiprocessing
import os
import signal
import threading
import time
import warnings
from pathlib import Path

import mpitrace


def is_working() -> bool:
    """Whether any command still has threads."""
    for name in Path("/proc/self/task").glob("*/comm"):
        try:
            if name.read_text() == "mpitrace\n":
                return True
        except OSError:
            pass
    return False


def wait_until_idle() -> None:
    while is_working():
        time.sleep(0.01)


def messages_after_a_report(name: str) -> int:
    run.report(output=name)
    return run.messages().read_all().num_rows


logging.getLogger("mpitrace").disabled = True
warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
signal.signal(signal.SIGINT, signal.default_int_handler)
run = mpitrace.open()

# A forked child has none of the threads that its parent has used.
assert messages_after_a_report("parent.html") == 3
wait_until_idle()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map(messages_after_a_report, ["child.html"]) == [3]

# This command stands still until its machine file comes through a pipe. Another thread meanwhile gets the GIL, and
# presses Ctrl-C. Earlier commands have written files, which in `trace-tools` makes that signal end the process.
run.predict(save_machine="fitted")
os.mkfifo("pipe")
interrupted = threading.Event()


def interrupt() -> None:
    with open("pipe", "w") as pipe:
        os.kill(os.getpid(), signal.SIGINT)
        interrupted.wait()
        pipe.write(Path("fitted").read_text())


before = set(os.listdir())
other = threading.Thread(target=interrupt, daemon=True)
other.start()
try:
    run.predict(machine="pipe", output="predicted")
except KeyboardInterrupt:
    interrupted.set()
assert interrupted.is_set()
other.join()
wait_until_idle()
assert set(os.listdir()) == before

# A stream is only a few batches ahead of its reader, and ends when that goes.
long = mpitrace.open("long")
calls = long.calls()
rows = calls.read_next_batch().num_rows
assert long.calls().read_all().num_rows > 6 * rows and is_working()
del calls
wait_until_idle()

# One that is still open does not keep the process from ending.
left_open = long.calls()
