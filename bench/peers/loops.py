"""The loops of loops.c on mpi4py, with the same arguments and output."""
import math
import sys

import numpy
from mpi4py import MPI

WINDOW, DATA_TAG, ACK_TAG = 64, 1, 2
comm = MPI.COMM_WORLD
rank = comm.rank


def latency(data, into, iterations):
    send, recv, peer = comm.Send, comm.Recv, 1 - rank
    start = MPI.Wtime()
    for _ in range(iterations):
        if peer == 1:
            send(data, peer, DATA_TAG)
        recv(into, peer, DATA_TAG)
        if peer == 0:
            send(data, peer, DATA_TAG)
    return (MPI.Wtime() - start) / 2


def bw(data, into, iterations):
    post, buffer, acknowledge = (comm.Isend, data, comm.Recv) if rank == 0 else (comm.Irecv, into, comm.Send)
    ack, peer = [bytearray(4), MPI.BYTE], 1 - rank
    start = MPI.Wtime()
    for _ in range(iterations):
        MPI.Request.Waitall([post(buffer, peer, DATA_TAG) for _ in range(WINDOW)])
        acknowledge(ack, peer, ACK_TAG)
    return (MPI.Wtime() - start) / WINDOW


def allreduce(data, into, iterations):
    seconds = 0
    for _ in range(iterations):
        comm.Barrier()
        start = MPI.Wtime()
        comm.Allreduce(data, into, MPI.SUM)
        seconds += MPI.Wtime() - start
    return seconds


def warm(run, data, into, seconds):
    batch, spent = 1, 0
    while True:
        start = MPI.Wtime()
        run(data, into, batch)
        took = comm.allreduce(MPI.Wtime() - start, MPI.MAX)
        spent += took
        if spent >= seconds:
            return took / batch
        if took < seconds / 8:
            batch *= 2


def main(name, seconds, *sizes):
    run = {"latency": latency, "bw": bw, "allreduce": allreduce}[name]
    datatype = MPI.FLOAT if run is allreduce else MPI.BYTE
    for index, size in enumerate(map(int, sizes)):
        # Naming the datatype is mpi4py's fastest form.
        data, into = ([numpy.full(size, 0x3F, numpy.uint8), datatype] for _ in range(2))
        iterations = math.ceil(float(seconds) / warm(run, data, into, 0.1 if index else 1))
        comm.Barrier()
        mean = comm.allreduce(run(data, into, iterations)) / 2 / iterations
        if rank == 0:
            print(size, mean * 1e6)


main(*sys.argv[1:])
