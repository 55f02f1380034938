// CUB's histogram of int32 keys behind a C interface, which library.py calls. Each gives a cudaError_t.
#pragma once

#include <cub/device/device_histogram.cuh>

#define HISTOGRAM(bins)                                                                                    \
  extern "C" int histogram_##bins(void* storage, size_t bytes, cudaStream_t stream, int n, const int* keys, \
                                  int* counts) {                                                           \
    return cub::DeviceHistogram::HistogramEven(storage, bytes, keys, counts, bins + 1, 0, bins, n, stream); \
  }

HISTOGRAM(256)
HISTOGRAM(1024)
