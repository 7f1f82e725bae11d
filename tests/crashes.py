"""A run that meets a disaster at a chosen moment. Test processes import it by name."""

import errno
import os
import signal
import sys
from collections import Counter
from pathlib import Path

from defaug.cli import main
from defaug.runtime import context

FILE_EVENTS = {"os.rename", "os.remove", "os.mkdir", "os.utime"}


def run(arguments, cache, disaster=None, kind=None, number=None, tally=None):
    """`kind` is a training `step`, a `save` that is half written, or any other `file` event."""
    os.environ["DEFAUG_CACHE"] = cache
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    context.CHECKPOINT_SECONDS, context.STEPS_PER_CHECK = 0, 4
    seen, write, log = Counter(), Path.write_bytes, context.Context.log

    def is_time(event):
        seen[event] += 1
        return (event, seen[event]) == (kind, number)

    def strike():
        if disaster == "full disk":
            raise OSError(errno.ENOSPC, "No space left on device")
        os.kill(os.getpid(), getattr(signal, disaster))

    def writing(path, content):
        if path.stem in ("checkpoint", "weights") and is_time("save"):
            write(path, content[: len(content) // 2])
            strike()
        return write(path, content)

    def logging(self, **values):
        if is_time("step"):
            strike()
        log(self, **values)

    def audit(event, details):
        opens = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        is_ours = (opens or event in FILE_EVENTS) and str(details[0]).startswith(home)
        if is_ours and is_time("file"):
            strike()

    home = str(Path(cache).parent)
    Path.write_bytes, context.Context.log = writing, logging
    sys.addaudithook(audit)
    try:
        main(arguments)
    finally:
        if tally:
            tally.put(dict(seen))
