// The loops of `hawser bench`, on MPI: loops latency|bw|allreduce SECONDS SIZE...
// Prints each size with the microseconds that one message, or one call, took.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, DATA_TAG = 1, ACK_TAG = 2 };

static int rank;

// Each returns the seconds for one message or call, summed over the iterations.
typedef double loop(void *data, void *into, int size, long iterations);

static double latency(void *data, void *into, int size, long iterations) {
  double start = MPI_Wtime();
  for (long i = 0; i < iterations; i++) {
    if (rank == 0) MPI_Send(data, size, MPI_BYTE, 1, DATA_TAG, MPI_COMM_WORLD);
    MPI_Recv(into, size, MPI_BYTE, 1 - rank, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(data, size, MPI_BYTE, 0, DATA_TAG, MPI_COMM_WORLD);
  }
  return (MPI_Wtime() - start) / 2;
}

static double bw(void *data, void *into, int size, long iterations) {
  MPI_Request requests[WINDOW];
  char ack[4] = {0};
  double start = MPI_Wtime();
  for (long i = 0; i < iterations; i++) {
    for (int j = 0; j < WINDOW; j++) {
      if (rank == 0)
        MPI_Isend(data, size, MPI_BYTE, 1, DATA_TAG, MPI_COMM_WORLD, &requests[j]);
      else
        MPI_Irecv(into, size, MPI_BYTE, 0, DATA_TAG, MPI_COMM_WORLD, &requests[j]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (rank == 0)
      MPI_Recv(ack, 4, MPI_BYTE, 1, ACK_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
      MPI_Send(ack, 4, MPI_BYTE, 0, ACK_TAG, MPI_COMM_WORLD);
  }
  return (MPI_Wtime() - start) / WINDOW;
}

static double allreduce(void *data, void *into, int size, long iterations) {
  double seconds = 0;
  for (long i = 0; i < iterations; i++) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    MPI_Allreduce(data, into, size / 4, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    seconds += MPI_Wtime() - start;
  }
  return seconds;
}

static double across(MPI_Op op, double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
  return value;
}

// Runs ever longer batches, and returns the seconds of an iteration in the last.
static double warm(loop *run, void *data, void *into, int size, double seconds) {
  double spent = 0;
  for (long batch = 1;;) {
    double start = MPI_Wtime();
    run(data, into, size, batch);
    double took = across(MPI_MAX, MPI_Wtime() - start);
    if ((spent += took) >= seconds) return took / (double)batch;
    if (took < seconds / 8) batch *= 2;
  }
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  loop *run = strcmp(argv[1], "latency") == 0 ? latency : strcmp(argv[1], "bw") == 0 ? bw : allreduce;
  for (int arg = 3; arg < argc; arg++) {
    int size = atoi(argv[arg]);
    // Bytes of 0x3f are ordinary floats.
    void *data = memset(malloc(size + 1), 0x3f, size);
    void *into = memset(malloc(size + 1), 0x3f, size);
    long iterations = (long)ceil(atof(argv[2]) / warm(run, data, into, size, arg == 3 ? 1 : 0.1));
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = across(MPI_SUM, run(data, into, size, iterations)) / 2;
    if (rank == 0) printf("%d %.6f\n", size, seconds * 1e6 / (double)iterations);
    free(data);
    free(into);
  }
  return MPI_Finalize();
}
