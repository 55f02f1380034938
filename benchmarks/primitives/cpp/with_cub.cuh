// Each collective in CUB. Warp reductions leave their result on the group's first lane, which favours them.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_reduce_batched.cuh>
#include <cub/warp/warp_scan.cuh>

#include "chain.cuh"

namespace with_cub {

constexpr int warp_case_threads = 256;

template <class Collective, int Width = 32>
DEVICE typename Collective::TempStorage& warp_storage() {
  __shared__ typename Collective::TempStorage storage[warp_case_threads / Width];
  return storage[threadIdx.x / Width];
}

template <class T, int Width = 32>
DEVICE cub::WarpReduce<T, Width> reducer() {
  return cub::WarpReduce<T, Width>(warp_storage<cub::WarpReduce<T, Width>, Width>());
}

// Operators that CUB does not recognise take its plain shuffle path, which is sometimes the faster one.
struct PlainSum {
  DEVICE unsigned operator()(unsigned a, unsigned b) const { return a + b; }
};

struct PlainMax {
  DEVICE double operator()(double a, double b) const { return a > b ? a : b; }
};

using Pair = cub::KeyValuePair<int, float>;

// CUB's first operand holds the lower lanes, so a strict comparison alone settles ties.
struct PlainArgMax {
  DEVICE Pair operator()(Pair a, Pair b) const { return b.value > a.value ? b : a; }
};

struct Less {
  DEVICE bool operator()(float a, float b) const { return a < b; }
};

template <class Op>
DEVICE float argmax(float x) {
  const Pair best = reducer<Pair>().Reduce(Pair(threadIdx.x, x), Op());
  return best.value + static_cast<float>(best.key);
}

template <int N>
DEVICE Floats<N> separate_sums(Floats<N> values) {
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = reducer<float>().Sum(values[i]);
  return values;
}

template <int N>
DEVICE float batched_sums(const Floats<N>& values) {
  using Batched = cub::WarpReduceBatched<float, N>;
  return Batched(warp_storage<Batched>()).Sum(values);
}

template <class T>
DEVICE T warp_scan(T x) {
  cub::WarpScan<T>(warp_storage<cub::WarpScan<T>>()).InclusiveSum(x, x);
  return x;
}

// CUB takes no mask, only a count of leading lanes, so the benchmark's masks all name leading lanes.
template <class T>
DEVICE T masked_sum(T x, unsigned mask) {
  return __shfl_sync(full_mask, reducer<T>().Sum(x, __popc(mask)), 0);
}

template <class T>
DEVICE T segmented_sum(T x, bool head) {
  const unsigned heads_so_far = __ballot_sync(full_mask, head) & cuda::ptx::get_sreg_lanemask_le();
  return __shfl_sync(full_mask, reducer<T>().HeadSegmentedSum(x, head), 31 - __clz(heads_so_far));
}

template <int N>
DEVICE Floats<N> sort(Floats<N> values) {
  using Sort = cub::WarpMergeSort<float, N>;
  float keys[N];
#pragma unroll
  for (int i = 0; i < N; ++i) keys[i] = values[i];
  Sort(warp_storage<Sort>()).Sort(keys, Less());
  __syncwarp();  // The next call reuses the storage.
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = keys[i];
  return values;
}

// The barrier of the broadcast also makes the storage safe to reuse.
template <int Threads, cub::BlockReduceAlgorithm Algorithm, class T, class Op>
DEVICE T block_reduce(T x, Op op) {
  using Reduce = cub::BlockReduce<T, Threads, Algorithm>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ T result;
  if constexpr (cuda::std::is_same_v<Op, cuda::std::plus<>>) {
    x = Reduce(storage).Sum(x);
  } else {
    x = Reduce(storage).Reduce(x, op);
  }
  if (threadIdx.x == 0) result = x;
  __syncthreads();
  return result;
}

template <int Threads, cub::BlockScanAlgorithm Algorithm, class T>
DEVICE T block_scan(T x) {
  using Scan = cub::BlockScan<T, Threads, Algorithm>;
  __shared__ typename Scan::TempStorage storage;
  Scan(storage).InclusiveSum(x, x);
  __syncthreads();  // The next call reuses the storage.
  return x;
}

}  // namespace with_cub
