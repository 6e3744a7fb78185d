import threading
import time

from csfm.page._background import Background


def settle(background):
    for _ in range(5000):
        if not background.is_working:
            return
        time.sleep(0.001)
    raise TimeoutError


def test_an_old_result_is_given_while_the_new_one_is_made():
    background, gate, calls = Background(), threading.Semaphore(1), []

    def slow():
        gate.acquire()
        calls.append(None)
        return len(calls)

    assert background.latest(slow) is None
    settle(background)
    assert background.latest(slow) == 1
    assert not background.is_working
    background.outdate()
    assert background.latest(slow, once=True) == 1
    assert not background.is_working
    assert background.latest(slow) == 1
    assert background.is_working
    gate.release()
    settle(background)
    assert background.latest(slow) == 2


def test_a_result_that_was_begun_before_a_discard_is_never_given():
    background, has_begun, gate = Background(), threading.Event(), threading.Event()
    names = ["old"]

    def slow():
        name = names[-1]
        has_begun.set()
        gate.wait()
        return name

    background.latest(slow)
    has_begun.wait()
    names.append("new")
    background.outdate(discard=True)
    gate.set()
    settle(background)
    assert background.latest(slow, once=True) is None
    settle(background)
    assert background.latest(slow) == "new"


def test_a_failure_is_reported_until_the_call_works():
    background, divisors = Background(), [1, 0]

    def divide():
        return 6 // divisors.pop()

    background.latest(divide)
    settle(background)
    assert background.latest(divide) is None
    assert "by zero" in background.errors[0]
    background.outdate()
    background.latest(divide)
    settle(background)
    assert (background.latest(divide), background.errors) == (6, [])
