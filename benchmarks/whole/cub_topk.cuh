// CUB's top-k of each row. It returns the winners in no particular order, and breaks ties in any way.
#pragma once

#include <cub/block/block_store.cuh>
#include <cub/block/block_topk.cuh>
#include <cub/device/device_batched_topk.cuh>
#include <cuda/iterator>
#include <cuda/stream>

template <class T, int Length>
struct RowOf {
  T* matrix;
  __host__ __device__ T* operator()(int row) const { return matrix + size_t(row) * Length; }
};

template <int Length, class T>
auto rows_of(T* matrix) {
  return cuda::transform_iterator{cuda::counting_iterator<int>{0}, RowOf<T, Length>{matrix}};
}

// The public call. The indices come from a counting iterator, so they cost no reads.
template <int Length, int K>
int batched_topk(void* storage, size_t bytes, cudaStream_t stream, int rows, const float* x, float* best, int* where) {
  namespace execution = cuda::execution;
  const auto unsorted = cuda::std::execution::env{
      cuda::stream_ref{stream},
      execution::require(execution::determinism::not_guaranteed, execution::tie_break::unspecified,
                         execution::output_ordering::unsorted)};
  return cub::DeviceBatchedTopK::MaxPairs(
      storage, bytes, rows_of<Length>(x), rows_of<K>(best), cuda::constant_iterator{cuda::counting_iterator<int>{0}},
      rows_of<K>(where), cuda::args::constant<Length>{}, cuda::args::constant<K>{}, rows, unsorted);
}

// The block algorithm inside that call, which can then be given wide loads and other block sizes.
template <int Length, int K, int Threads>
__global__ void __launch_bounds__(Threads) block_topk_kernel(const float* x, float* best, int* where) {
  constexpr int items = Length / Threads;
  using TopK = cub::detail::block_topk<float, Threads, items, int>;
  __shared__ typename TopK::TempStorage storage;
  const size_t row = blockIdx.x;
  float keys[items];
  int indices[items];
#pragma unroll
  for (int i = 0; i < items; i += 4) {
    const int first = i * Threads + 4 * threadIdx.x;
    const float4 four = *reinterpret_cast<const float4*>(x + row * Length + first);
    keys[i] = four.x, keys[i + 1] = four.y, keys[i + 2] = four.z, keys[i + 3] = four.w;
#pragma unroll
    for (int j = 0; j < 4; ++j) indices[i + j] = first + j;
  }
  TopK(storage).template max_pairs<true>(keys, indices, K, Length);
  cub::StoreDirectBlocked(threadIdx.x, best + row * K, keys, K);
  cub::StoreDirectBlocked(threadIdx.x, where + row * K, indices, K);
}

template <int Length, int K, int Threads>
int block_topk(void*, size_t, cudaStream_t stream, int rows, const float* x, float* best, int* where) {
  block_topk_kernel<Length, K, Threads><<<rows, Threads, 0, stream>>>(x, best, where);
  return cudaGetLastError();
}

// Gives one of the two functions above the C interface that library.py calls.
#define TOPK(name, ...)                                                                                     \
  extern "C" int name(void* storage, size_t bytes, cudaStream_t stream, int rows, const float* x, float* best, \
                      int* where) {                                                                         \
    return __VA_ARGS__(storage, bytes, stream, rows, x, best, where);                                       \
  }
