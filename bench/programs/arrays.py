"""The rows of bench/arrays.js, by MPI-IO's collective calls on a subarray view."""
import io
import json
import os
import statistics
import sys

import numpy as np
from mpi4py import MPI

rows, folder = json.loads(sys.argv[1]), sys.argv[2]
world = MPI.COMM_WORLD


def set_view(file, offset, shape, size, start, order):
    view = MPI.DOUBLE.Create_subarray(shape, size, start, order).Commit()
    file.Set_view(offset, MPI.DOUBLE, view)
    view.Free()


def write(path, data, shape, start):
    """As durable as writeArray: the file is synced, then renamed, and then its folder is synced."""
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": tuple(shape)})
    file = MPI.File.Open(world, path + ".draft", MPI.MODE_WRONLY | MPI.MODE_CREATE)
    if world.rank == 0:
        file.Write_at(0, header.getvalue())
    set_view(file, header.tell(), shape, data.shape, start, MPI.ORDER_C)
    file.Write_all(data)
    file.Sync()
    file.Close()
    if world.rank == 0:
        os.rename(path + ".draft", path)
        descriptor = os.open(folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def read(path, data, shape, start, spare):
    """Leaves the box as readArray does: row-major, and in this machine's byte order."""
    found = None
    if world.rank == 0:
        with open(path, "rb") as head:
            np.lib.format.read_magic(head)
            found = np.lib.format.read_array_header_1_0(head), head.tell()
    (_, fortran, dtype), offset = world.bcast(found)
    file = MPI.File.Open(world, path, MPI.MODE_RDONLY)
    set_view(file, offset, shape, data.shape, start, MPI.ORDER_F if fortran else MPI.ORDER_C)
    file.Read_all(spare if fortran else data)
    file.Close()
    if fortran:
        data[...] = spare.T
    if not dtype.isnative:
        data.byteswap(inplace=True)


def time(call, shape, grid, file, repeats):
    coords = np.array(np.unravel_index(world.rank, grid))
    start, end = (np.array(shape) * (coords + step) // grid for step in (0, 1))
    start, size = start.tolist(), (end - start).tolist()
    data, spare = np.full(size, float(world.rank)), np.ones(size[::-1])
    times = []
    for _ in range(repeats + 1):
        world.Barrier()
        began = MPI.Wtime()
        if call.startswith("write"):
            write(f"{folder}/{file}", data, shape, start)
        else:
            read(f"{folder}/{file}", data, shape, start, spare)
        world.Barrier()
        times.append(1000 * (MPI.Wtime() - began))
    return statistics.median(times[1:] or times)


results = [time(**row) for row in rows]
if world.rank == 0:
    print(json.dumps(results))
