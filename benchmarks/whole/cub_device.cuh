// CUB's device-wide calls behind a C interface, which library.py calls. Each gives a cudaError_t.
#pragma once

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <cuda/execution>
#include <cuda/iterator>
#include <cuda/memory_resource>
#include <cuda/stream>

// A guarantee of determinism is asked for through an environment, and then CUB allocates for itself.
// This resource hands it the storage that was allocated before the timing.
struct Preallocated {
  void* storage;
  size_t bytes;

  void* allocate_sync(size_t wanted, size_t) { return wanted <= bytes ? storage : throw std::bad_alloc(); }
  void* allocate(cuda::stream_ref, size_t wanted, size_t alignment) { return allocate_sync(wanted, alignment); }
  void deallocate_sync(void*, size_t, size_t) noexcept {}
  void deallocate(cuda::stream_ref, void*, size_t, size_t) noexcept {}
  bool operator==(const Preallocated& other) const { return storage == other.storage; }
  bool operator!=(const Preallocated& other) const { return storage != other.storage; }
};

template <class Determinism>
auto environment(void* storage, size_t bytes, cudaStream_t stream, Determinism determinism) {
  return cuda::std::execution::env{
      cuda::stream_ref{stream},
      cuda::std::execution::prop{cuda::mr::get_memory_resource, Preallocated{storage, bytes}},
      cuda::execution::require(determinism)};
}

struct IsPositive {
  __device__ bool operator()(float x) const { return x > 0; }
};

#define CALL(name, ...) \
  extern "C" int name(void* storage, size_t bytes, cudaStream_t stream, int n, const float* x, __VA_ARGS__)

CALL(cumulative_sum_default, float* out) {
  return cub::DeviceScan::InclusiveSum(storage, bytes, x, out, n, stream);
}

CALL(cumulative_sum_run_to_run, float* out) {
  const auto repeatable = environment(storage, bytes, stream, cuda::execution::determinism::run_to_run);
  return cub::DeviceScan::InclusiveSum(x, out, n, repeatable);
}

CALL(sum_default, float* out) { return cub::DeviceReduce::Sum(storage, bytes, x, out, n, stream); }

CALL(sum_not_guaranteed, float* out) {
  const auto with_atomics = environment(storage, bytes, stream, cuda::execution::determinism::not_guaranteed);
  return cub::DeviceReduce::Sum(x, out, n, with_atomics);
}

CALL(argmax_default, long long* index) {
  return cub::DeviceReduce::ArgMax(storage, bytes, x, cuda::discard_iterator{}, index, n, cuda::stream_ref{stream});
}

CALL(compaction_default, float* out, long long* count) {
  return cub::DeviceSelect::If(storage, bytes, x, out, count, n, IsPositive{}, cuda::stream_ref{stream});
}
