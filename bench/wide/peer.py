"""An mpi4py rank of the wide benchmark. job.js describes its turns, and hawser/ its patterns and their data.

A pattern takes a turn, and gives two functions: one runs a count of steps, and the other checks the data.
Calls are dear in Python, so the loops stamp and check in line.
"""
import sys
from collections import namedtuple
from functools import partial, reduce

import numpy
from mpi4py import MPI
from mpi4py.util import pkl5

PERIOD, UNWRITTEN, CACHE_LINE, RECORD_BYTES = 251, 255, 64, 64
# From about here, sending arrays apart from their pickle is the faster way.
OUT_OF_BAND_BYTES = 192 * 1024
TYPES = {"d": MPI.DOUBLE, "f": MPI.FLOAT, "q": MPI.INT64_T, "i": MPI.INT32_T, "h": MPI.INT16_T, "B": MPI.UINT8_T}

Turn = namedtuple("Turn", "content bytes slots width offset root")

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
left, right = (rank - 1) % size, (rank + 1) % size
folder, arena_bytes, max_bytes = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
arena = memoryview(bytearray(arena_bytes))
cycle = memoryview(bytes(range(PERIOD)) * (max_bytes // PERIOD + 2))


def fail():
    raise RuntimeError(f"rank {rank} received wrong data")


# Slots


def pattern_of(sender, index, length):
    return cycle[(31 * sender + 7 * index) % PERIOD :][:length]


def reader(view):
    """A function that reads a byte of every cache line. numpy is quicker only over many."""
    lines = view[:-1:CACHE_LINE]
    return partial(sum, lines) if len(lines) < 200 else numpy.asarray(lines).sum


def bytes_at(turn, place):
    if turn.offset < 0:
        return memoryview(bytearray(turn.bytes))
    return arena[turn.offset + place * 8 * ((turn.bytes + 7) // 8) :][: turn.bytes]


class Slot:
    def __init__(self, turn, tag, dest=right, source=left, origin=None):
        self.tag, self.dest, self.source = tag, dest, source
        self.sent, self.received = bytes_at(turn, 2 * tag), bytes_at(turn, 2 * tag + 1)
        self.sent[:] = pattern_of(rank, tag, turn.bytes)
        numpy.asarray(self.received).fill(UNWRITTEN)
        self.expected = pattern_of(source if origin is None else origin, tag, turn.bytes)
        # Naming the datatype is mpi4py's fastest form.
        datatype = TYPES[turn.content[tag % len(turn.content)]]
        self.data, self.into = [self.sent, datatype], [self.received, datatype]


def check_slots(slots):
    if not all(numpy.array_equal(slot.received[:-1], slot.expected[:-1]) for slot in slots):
        fail()


def stamped(slots, exchange):
    """A pattern in which every slot is both sent and received at each step."""
    sent, received = [slot.sent for slot in slots], [slot.received for slot in slots]

    def run(steps):
        for step in range(steps):
            stamp = step & 127
            for view in sent:
                view[-1] = stamp
            exchange()
            for view in received:
                if view[-1] != stamp:
                    fail()

    return run, partial(check_slots, slots)


# Messages


def ping_pong(turn, is_wild=False, probes=False):
    slots = [Slot(turn, tag, origin=0) for tag in range(turn.slots)]
    if rank == 0:
        for slot in slots:
            slot.received[:] = slot.sent
    balls = [(slot.into, slot.received, slot.tag, reader(slot.received), reader(slot.expected)()) for slot in slots]

    def run(steps):
        send, recv, status = world.Send, world.Recv, MPI.Status()
        for step in range(steps):
            ours, theirs = (step + rank) & 127, (step + left) & 127
            for ball, view, tag, read, total in balls:
                if rank == 0:
                    view[-1] = ours
                    send(ball, right, tag)
                if is_wild:
                    if probes:
                        world.Probe(MPI.ANY_SOURCE, MPI.ANY_TAG, status)
                        recv(ball, status.source, status.tag)
                    else:
                        recv(ball, MPI.ANY_SOURCE, MPI.ANY_TAG, status)
                    if status.source != left or status.tag != tag:
                        fail()
                else:
                    recv(ball, left, tag)
                if view[-1] != theirs or read() != total:
                    fail()
                if rank != 0:
                    view[-1] = ours
                    send(ball, right, tag)

    return run, partial(check_slots, slots)


def sendrecv(turn):
    slots = [Slot(turn, tag) for tag in range(turn.slots)]

    def exchange():
        for slot in slots:
            world.Sendrecv(slot.data, right, slot.tag, slot.into, left, slot.tag)

    return stamped(slots, exchange)


def halo_slots(turn):
    return [Slot(turn, tag, *((left, right) if tag % 2 else (right, left))) for tag in range(turn.slots)]


def halo_requests(slots, recv, send):
    return [recv(s.into, s.source, s.tag) for s in slots] + [send(s.data, s.dest, s.tag) for s in slots]


def halo(turn, finish=MPI.Request.Waitall):
    slots = halo_slots(turn)
    return stamped(slots, lambda: finish(halo_requests(slots, world.Irecv, world.Isend)))


def poll(requests):
    while not MPI.Request.Testall(requests):
        pass


def one_by_one(requests):
    for _ in requests:
        MPI.Request.Waitany(requests)


def persistent(turn):
    slots = halo_slots(turn)
    requests = halo_requests(slots, world.Recv_init, world.Send_init)

    def exchange():
        MPI.Prequest.Startall(requests)
        MPI.Request.Waitall(requests)

    run, check_data = stamped(slots, exchange)

    def check():
        for request in requests:
            request.Free()
        check_data()

    return run, check


def burst(turn):
    slots = [Slot(turn, tag) for tag in range(turn.slots)]
    window = [slots[index % turn.slots] for index in range(turn.width)]
    ack = [bytearray(4), MPI.INT32_T]

    def send(steps):
        for step in range(steps):
            for slot in slots:
                slot.sent[-1] = step & 127
            MPI.Request.Waitall([world.Isend(slot.data, 1, 0) for slot in window])
            world.Recv(ack, 1, 1)

    def receive(steps):
        for step in range(steps):
            MPI.Request.Waitall([world.Irecv(slot.into, 0, 0) for slot in window])
            for slot in slots:
                if slot.received[-1] != step & 127:
                    fail()
            world.Send(ack, 0, 1)

    return (send, lambda: None) if rank == 0 else (receive, partial(check_slots, slots))


# Values


def record(id, _bytes=None):
    return {"id": id, "name": f"particle-{id}", "mass": id + 0.5, "alive": id % 2 == 0, "position": [id + 0.25, 1.5, -2.5]}


MAKERS = {
    "number": lambda id, _bytes: id + 0.5,
    "object": record,
    "string": lambda id, length: (str(id) + " message" * length)[:length],
    "records": lambda id, length: [record(id + index) for index in range(-(-length // RECORD_BYTES))],
    "arrays": lambda id, length: {
        "id": id,
        "field": numpy.arange(id, id + length // 12, dtype=numpy.float64),
        "cells": numpy.arange(id, id + length // 12, dtype=numpy.int32),
    },
}


def prepare_values(turn):
    """The communicator that sends them best, the values, a list for those received, and its check."""
    has_arrays = turn.content == "arrays"
    comm = pkl5.Intracomm(world) if has_arrays and turn.bytes >= OUT_OF_BAND_BYTES else world
    values = [MAKERS[turn.content](id, turn.bytes) for id in range(turn.slots)]
    received = [None] * turn.slots

    def check():
        if has_arrays:
            numpy.testing.assert_equal(received, values)
        elif received != values:
            fail()

    return comm, values, received, check


def value(turn):
    comm, values, received, check = prepare_values(turn)

    def run(steps):
        send, recv = comm.send, comm.recv
        for _ in range(steps):
            for tag, sent in enumerate(values):
                if rank == 0:
                    send(sent, 1, tag)
                received[tag] = recv(None, left, tag)
                if rank != 0:
                    send(received[tag], 0, tag)

    return run, check


def value_collective(call_of, result, turn):
    """`call_of` gives a function and its arguments, from this rank's value. `result` is of every rank's value."""
    make = partial(MAKERS[turn.content], _bytes=turn.bytes)
    calls = [call_of(make(size * slot + rank), turn.root) for slot in range(turn.slots)]
    calls = [partial(*call) for call in calls]
    values = [result([make(size * slot + other) for other in range(size)], turn.root) for slot in range(turn.slots)]
    received = [None] * turn.slots

    def run(steps):
        for _ in range(steps):
            for index, call in enumerate(calls):
                received[index] = call()
        world.Barrier()

    return run, lambda: received == values or fail()


def heavier(a, b):
    return b if b["mass"] > a["mass"] else a


def op_for(value):
    return MPI.SUM if isinstance(value, float) else heavier


VALUE_COLLECTIVES = {
    "bcastValue": (lambda own, root: (world.bcast, own, root), lambda every, root: every[root]),
    "gatherValue": (lambda own, root: (world.gather, own, root), lambda every, root: every if rank == root else None),
    "allgatherValue": (lambda own, _: (world.allgather, own), lambda every, _: every),
    "alltoallValue": (lambda own, _: (world.alltoall, [own] * size), lambda every, _: every),
    "allreduceValue": (lambda own, _: (world.allreduce, own, op_for(own)), lambda every, _: reduce(op_for(every[0]), every)),
}

TASKS = {"echo": lambda item: item}


def pooled(main, turn):
    """A plain loop of a root and workers. mpi4py.futures would be an easier peer, since it sleeps between polls."""
    comm, values, received, check = prepare_values(turn)

    def lead(steps):
        received[0] = main(comm, values[0], steps)
        for worker in range(1, size):
            comm.send(None, worker)

    def serve(_steps):
        while (order := comm.recv(None, 0)) is not None:
            name, args = order
            comm.send(TASKS[name](*args), 0)

    return (lead, check) if rank == 0 else (serve, lambda: None)


def map_tasks(comm, item, steps):
    results, running, idle, status = [None] * steps, {}, list(range(1, size)), MPI.Status()
    started = 0
    while started < steps or running:
        if idle and started < steps:
            worker = idle.pop()
            comm.send(("echo", (item,)), worker)
            running[worker] = started
            started += 1
        else:
            result = comm.recv(None, MPI.ANY_SOURCE, MPI.ANY_TAG, status)
            results[running.pop(status.source)] = result
            idle.append(status.source)
    return results[-1]


def submit_tasks(comm, item, steps):
    for step in range(steps):
        worker = 1 + step % (size - 1)
        comm.send(("echo", (item,)), worker)
        result = comm.recv(None, worker)
    return result


# Turns

PATTERNS = {
    "pingpong": ping_pong,
    "wildcard": partial(ping_pong, is_wild=True),
    "sendrecv": sendrecv,
    "halo": halo,
    "persistent": persistent,
    "burst": burst,
    "probe": partial(ping_pong, is_wild=True, probes=True),
    "test": partial(halo, finish=poll),
    "waitAny": partial(halo, finish=one_by_one),
    **{name: partial(value_collective, *call) for name, call in VALUE_COLLECTIVES.items()},
    "value": value,
    "map": partial(pooled, map_tasks),
    "submit": partial(pooled, submit_tasks),
}


def take_turn(name, _form, content, _op, *words):
    *fields, _x, _y, _z, untimed, steps = map(int, words)
    run, check = PATTERNS[name](Turn(content, *fields))
    world.Barrier()
    if untimed > 0:
        run(untimed)
    start = MPI.Wtime()
    run(steps)
    seconds = MPI.Wtime() - start
    world.Barrier()
    check()
    return seconds


def answer(seconds):
    world.Barrier()
    if rank == 0:
        print(seconds, flush=True)


with open(f"{folder}/{rank}") as fifo:
    answer(0)
    for line in fifo:
        answer(take_turn(*line.split()))
