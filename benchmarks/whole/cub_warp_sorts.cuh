// Each logical warp sorts one row with CUB's WarpMergeSort. Loads and stores move 16 bytes at a time.
#pragma once

#include <cub/block/block_load.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cuda/std/limits>

struct Less {
  __device__ bool operator()(float a, float b) const { return a < b; }
};

// A coalesced copy of one row.
template <int Length, int Lanes>
__device__ __forceinline__ void copy_row(int lane, const void* from, void* to) {
#pragma unroll
  for (int i = 0; i < Length / 4 / Lanes; ++i)
    static_cast<int4*>(to)[i * Lanes + lane] = static_cast<const int4*>(from)[i * Lanes + lane];
}

// A lane holds neighbouring elements, so a coalesced store has to go through shared memory.
template <int Length, int Lanes, bool Staged, class T, int Items>
__device__ __forceinline__ void store_row(int lane, T (&items)[Items], void* stage, T* row) {
  if constexpr (Staged) {
    __syncwarp();
    cub::StoreDirectBlocked(lane, static_cast<T*>(stage), items);
    __syncwarp();
    copy_row<Length, Lanes>(lane, stage, row);
  } else {
    static_assert(Lanes * Items == Length);
    cub::StoreDirectBlockedVectorized(lane, row, items);
  }
}

// An odd number of `Items` avoids bank conflicts. The places beyond the row then hold infinity.
template <int Threads, int Length, int Lanes, int Items, bool Staged, bool WithIndices>
__device__ __forceinline__ void sort_row_in_warp(float* in, float* out, int* order) {
  using Sort = cub::WarpMergeSort<float, Items, Lanes, cuda::std::conditional_t<WithIndices, int, cub::NullType>>;
  union alignas(16) Storage {
    typename Sort::TempStorage sort;
    float stage[Lanes * Items];
  };
  __shared__ Storage storages[Threads / Lanes];
  constexpr float padding = cuda::std::numeric_limits<float>::infinity();
  const int lane = threadIdx.x % Lanes, warp = threadIdx.x / Lanes;
  const size_t start = (size_t{blockIdx.x} * (Threads / Lanes) + warp) * Length;
  Storage& storage = storages[warp];
  float keys[Items];
  int indices[Items];

  if constexpr (!WithIndices) {
    // Without indices it does not matter which lane gets which key, so the load coalesces for free.
#pragma unroll
    for (int i = 0; i < Length / Lanes; i += 4) {
      const float4 four = reinterpret_cast<const float4*>(in + start)[i / 4 * Lanes + lane];
      keys[i] = four.x, keys[i + 1] = four.y, keys[i + 2] = four.z, keys[i + 3] = four.w;
    }
    if constexpr (Lanes * Items > Length) keys[Items - 1] = padding;
    Sort(storage.sort).Sort(keys, Less{});
  } else {
    if constexpr (Staged) {
      copy_row<Length, Lanes>(lane, in + start, storage.stage);
      if constexpr (Lanes * Items > Length) storage.stage[Length + lane] = padding;
      __syncwarp();
      cub::LoadDirectBlocked(lane, storage.stage, keys);
      __syncwarp();
    } else {
      cub::LoadDirectBlockedVectorized(lane, in + start, keys);
    }
#pragma unroll
    for (int i = 0; i < Items; ++i) indices[i] = lane * Items + i;
    Sort(storage.sort).StableSort(keys, indices, Less{});
  }

  store_row<Length, Lanes, Staged>(lane, keys, storage.stage, out + start);
  if constexpr (WithIndices) store_row<Length, Lanes, Staged>(lane, indices, storage.stage, order + start);
}
