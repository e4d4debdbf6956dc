"""One worker, as a forked process or a thread. Both run the same function."""

from __future__ import annotations

import gc
import mmap
import os
import pickle
import signal
import socket
import struct
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from multiprocessing import Pipe
from queue import PriorityQueue
from typing import Any, NamedTuple

from ppdata.errors import WorkerError
from ppdata.image.memory import can_share_memory
from ppdata.loader.assembler import Assembler, Job
from ppdata.loader.interrupts import delaying_interrupts
from ppdata.loader.open_files import unshare_read_positions
from ppdata.loader.slots import Slot

_EXIT_SECONDS = 1.0


def can_fork() -> bool:
    """macOS has a fork that is not safe to use, and no memory files, which rules it out here."""
    return hasattr(os, "fork") and can_share_memory()


class Request(NamedTuple):
    """Call the assembler's `method` with the slot, the job and `argument`."""

    method: str
    slot: int
    job: Job
    part: int
    argument: Any


class WorkerTracebackError(Exception):
    """The cause of an error that was raised in a worker; it shows the traceback from there."""


class Failure(NamedTuple):
    pickled: bytes
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        with suppress(Exception):
            pickled = pickle.dumps(error)
            if isinstance(error, Exception) and str(pickle.loads(pickled)) == str(error):
                return cls(pickled, traceback.format_exc())
        summary = "".join(traceback.format_exception_only(error)).strip()
        return cls(pickle.dumps(WorkerError(summary)), traceback.format_exc())

    def error(self) -> BaseException:
        error = pickle.loads(self.pickled)
        error.__cause__ = WorkerTracebackError(f"\n{self.traceback}")
        return error


class Worker:
    """The parent's end of a worker. The worker calls `enter` with its first job."""

    def __init__(self, number: int, enter: Callable[[Job], None], timeout: float) -> None:
        self.number = number
        self.parent = os.getpid()
        self._timeout = timeout
        self._enter: Callable[[Job], None] | None = enter
        self.connection, self._own_end = Pipe()
        self.requests: dict[tuple[int, int], Request] = {}
        """Not answered yet, by step and part."""
        self._progress = memoryview(mmap.mmap(-1, 16)).cast("q")
        self._progress[0] = -1
        self._stopping = False
        close_in_children(self.connection)

    @property
    def progress(self) -> tuple[int, int]:
        """The step and row that it started on last; the row is -1 for batch ops."""
        return self._progress[0], self._progress[1]

    @property
    def rows_waiting(self) -> int:
        return sum(len(r.argument) if r.method == "fill" else 1 for r in self.requests.values())

    def send(self, request: Request) -> None:
        self.requests[request.job.step, request.part] = request
        with suppress(ConnectionError):  # If it is dead, waiting for the answer says so.
            self.connection.send(request)

    def start(self, assembler: Assembler, slots: Sequence[Slot]) -> None:
        raise NotImplementedError

    def cause_of_death(self, wait: float = 0) -> str | None:
        """None while it is alive."""
        raise NotImplementedError

    def finish(self, deadline: float) -> None:
        """Wait for it to end, after its connection was closed."""
        raise NotImplementedError

    def _stop_serving(self) -> None:
        raise NotImplementedError

    def on_row(self, step: int, row: int) -> None:
        if self._stopping:
            raise SystemExit
        self._progress[0], self._progress[1] = step, row

    def _serve(self, assembler: Assembler, slots: Sequence[Slot]) -> None:
        inbox: PriorityQueue[tuple[int, int, Request | None]] = PriorityQueue()
        listener = threading.Thread(target=self._listen, args=(inbox,), daemon=True)
        listener.start()
        with suppress(ConnectionError):
            while request := inbox.get()[2]:
                method, slot, job, part, argument = request
                try:
                    if self._enter:
                        self._enter(job)
                        self._enter = None
                    answer = getattr(assembler, method)(slots[slot], job, argument)
                    message = pickle.dumps((job.step, part, answer))
                except BaseException as error:
                    message = pickle.dumps((job.step, part, Failure.of(error)))
                self._own_end.send_bytes(message)
        listener.join()
        self._own_end.close()

    def _listen(self, inbox: PriorityQueue[tuple[int, int, Request | None]]) -> None:
        """In a thread, so that the parent never blocks, and its end is seen even in a stuck op."""
        with suppress(EOFError, OSError):
            for arrival in count():
                request = self._own_end.recv()
                inbox.put((request.job.step, arrival, request))
        self._stopping = True
        inbox.put((-1, 0, None))
        self._stop_serving()


class ThreadWorker(Worker):
    def start(self, assembler: Assembler, slots: Sequence[Slot]) -> None:
        arguments = assembler, slots
        name = f"ppdata worker {self.number}"
        self._thread = threading.Thread(target=self._serve, args=arguments, name=name, daemon=True)
        self._thread.start()

    def cause_of_death(self, wait: float = 0) -> str | None:
        self._thread.join(wait)
        return None if self._thread.is_alive() else "ended"

    def finish(self, deadline: float) -> None:
        if self._thread is not threading.current_thread():
            self._thread.join(max(0, deadline - time.monotonic()))

    def _stop_serving(self) -> None:
        """A thread cannot be killed. It stops at its next row."""


class ProcessWorker(Worker):
    def start(self, assembler: Assembler, slots: Sequence[Slot]) -> None:
        self._cause: str | None = None
        _limit_blocking(self.connection, self._timeout)
        lifeline, self._lifeline = Pipe(duplex=False)
        close_in_children(self._lifeline)
        _flush_output()
        self.pid = -1
        # Interrupted before it ignores Ctrl-C, the child would go on with the parent's program.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.pid = os.fork()
        finally:
            if self.pid:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if self.pid:
            self._own_end.close()
            lifeline.close()
            return
        try:
            # Never free what the parent made: its tensors may be on a GPU.
            gc.freeze()
            unshare_read_positions()
            signal.set_wakeup_fd(-1)
            for number in signal.valid_signals():
                if callable(signal.getsignal(number)):  # The parent's handlers, run by the parent.
                    signal.signal(number, signal.SIG_IGN)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            _die_when_closed(lifeline.fileno())
            self._serve(assembler, slots)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def send(self, request: Request) -> None:
        try:
            super().send(request)
        except BlockingIOError:  # Part of the message has gone, so no other can follow.
            self.finish(deadline=0)
            self._cause = f"took no work for {self._timeout:g} s (loader.timeout)"

    def cause_of_death(self, wait: float = 0) -> str | None:
        deadline, pause = time.monotonic() + wait, 0.0002
        while self._cause is None:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:  # The program ignores SIGCHLD, so the status is gone.
                pid, status = self.pid, 0
            if pid:
                self._cause = _describe_exit(os.waitstatus_to_exitcode(status))
            elif time.monotonic() >= deadline:
                break
            else:
                time.sleep(pause)
                pause = min(2 * pause, 0.005)
        return self._cause

    def finish(self, deadline: float) -> None:
        if self.cause_of_death(deadline - time.monotonic()) is None:
            os.kill(self.pid, signal.SIGKILL)
            self.cause_of_death(_EXIT_SECONDS)
        _close_parent_end(self._lifeline)

    def _stop_serving(self) -> None:
        _flush_output()
        os._exit(0)


def _limit_blocking(connection: Any, seconds: float) -> None:
    """A frozen worker would otherwise hold the parent in the middle of a long message."""
    limit = struct.pack("ll", *divmod(round(min(seconds, 2**31 - 1) * 10**6), 10**6))
    with socket.socket(fileno=os.dup(connection.fileno())) as end:
        end.setblocking(True)  # Whatever `socket.setdefaulttimeout` says.
        for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
            end.setsockopt(socket.SOL_SOCKET, option, limit)


def _die_when_closed(pipe: int) -> None:
    """Have the kernel kill this process when the parent goes, even in an op that holds the GIL.

    PR_SET_PDEATHSIG would also fire when only the thread that started the worker ends.
    """
    import fcntl  # Windows has none.

    with suppress(OSError):  # Some sandboxes lack it. The listener then ends the worker.
        fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
    return f"was killed by signal {-code} ({signal.strsignal(-code)}){hint}"


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()


def stop_workers(workers: list[Worker]) -> None:
    """Stop those of the workers that this process started, and empty the list."""
    with delaying_interrupts():
        stopping = [worker for worker in workers if worker.parent == os.getpid()]
        workers.clear()
        for worker in stopping:
            _close_parent_end(worker.connection)
        deadline = time.monotonic() + _EXIT_SECONDS
        for worker in stopping:
            worker.finish(deadline)


# A worker sees that its parent is gone only if no other process holds the parent's end open.
_parent_ends: weakref.WeakSet[Any] = weakref.WeakSet()


def close_in_children(connection: Any) -> None:
    _parent_ends.add(connection)


def _close_parent_end(connection: Any) -> None:
    # First, or a child that another thread forks meanwhile closes whatever has taken its number.
    _parent_ends.discard(connection)
    connection.close()


def _close_parent_ends() -> None:
    for connection in list(_parent_ends):
        connection.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_parent_ends)
