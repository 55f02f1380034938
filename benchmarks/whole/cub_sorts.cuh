// A row to a block, sorted by one of CUB's block algorithms, with wide loads and stores.
#pragma once

#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_store.cuh>

struct Less {
  __device__ bool operator()(float a, float b) const { return a < b; }
};

// `Bits` is the radix, or 0 for the merge sort.
template <int Threads, int Items, int Bits, bool WithIndices>
__device__ __forceinline__ void sort_row(float* in, float* out, int* order) {
  using Value = cuda::std::conditional_t<WithIndices, int, cub::NullType>;
  const size_t start = size_t{blockIdx.x} * Threads * Items;
  float keys[Items];
  int indices[Items];
  cub::LoadDirectBlockedVectorized(threadIdx.x, in + start, keys);
#pragma unroll
  for (int i = 0; i < Items; ++i) indices[i] = threadIdx.x * Items + i;

  if constexpr (Bits == 0) {
    using Sort = cub::BlockMergeSort<float, Threads, Items, Value>;
    __shared__ typename Sort::TempStorage storage;
    if constexpr (WithIndices) Sort(storage).StableSort(keys, indices, Less{});
    else Sort(storage).Sort(keys, Less{});
    cub::StoreDirectBlockedVectorized(threadIdx.x, out + start, keys);
    if constexpr (WithIndices) cub::StoreDirectBlockedVectorized(threadIdx.x, order + start, indices);
  } else {
    // Its last exchange can leave the row striped, which coalesces the stores for free.
    using Sort = cub::BlockRadixSort<float, Threads, Items, Value, Bits>;
    __shared__ typename Sort::TempStorage storage;
    if constexpr (WithIndices) Sort(storage).SortBlockedToStriped(keys, indices);
    else Sort(storage).SortBlockedToStriped(keys);
    cub::StoreDirectStriped<Threads>(threadIdx.x, out + start, keys);
    if constexpr (WithIndices) cub::StoreDirectStriped<Threads>(threadIdx.x, order + start, indices);
  }
}
