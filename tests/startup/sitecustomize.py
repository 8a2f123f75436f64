"""Run by each Python that the tests start, of which there are thousands.

Most of them do little but import, and a third of that time is the garbage collector's, which walks
the modules again and again while they load and once more at the exit.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
