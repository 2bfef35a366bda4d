import os
import signal
import threading

from fleet.engine.threads import see_through


def test_work_that_is_seen_through_outlasts_ctrl_c():
    heard, waiting = threading.Event(), threading.Event()

    def work():
        waiting.wait(0.3)
        os.kill(os.getpid(), signal.SIGINT)
        return heard.wait(30)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert see_through(work, heard.set)
    finally:
        signal.signal(signal.SIGINT, before)
