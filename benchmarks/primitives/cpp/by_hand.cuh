// The best known strategy for each collective, written by hand: what Numba's output is held against.
#pragma once

#include <climits>
#include <cuda/ptx>

#include "chain.cuh"

namespace by_hand {

template <int Width = 32, class T>
DEVICE T tree_sum(T x) {
#pragma unroll
  for (int distance = 1; distance < Width; distance *= 2) x += __shfl_xor_sync(full_mask, x, distance);
  return x;
}

// Turns a float's bits into an integer of the same order, and back.
DEVICE int flip(int bits) { return bits ^ ((bits >> 31) & INT_MAX); }
DEVICE long long flip(long long bits) { return bits ^ ((bits >> 63) & LLONG_MAX); }

// Adding -0.0 changes no number, and turns every NaN into the one with the largest key.
DEVICE int to_key(float x) {
  asm("add.rn.f32 %0, %0, 0f80000000;" : "+f"(x));
  return flip(__float_as_int(x));
}

DEVICE float from_key(int key) { return __int_as_float(flip(key)); }

DEVICE float largest(float x) { return from_key(__reduce_max_sync(full_mask, to_key(x))); }

DEVICE long long largest(long long x) {
  const int high = static_cast<int>(x >> 32);
  const int best_high = __reduce_max_sync(full_mask, high);
  const unsigned best_low = __reduce_max_sync(full_mask, high == best_high ? static_cast<unsigned>(x) : 0u);
  return static_cast<long long>(best_high) << 32 | best_low;
}

DEVICE double largest(double x) {
  const long long key = flip(isnan(x) ? LLONG_MAX : __double_as_longlong(x));
  return __longlong_as_double(flip(largest(key)));
}

DEVICE float absmax(float x) {
  return __uint_as_float(__reduce_max_sync(full_mask, __float_as_uint(x) & 0x7fffffffu));
}

DEVICE float argmax(float x) {
  const int key = to_key(x);
  const int best = __reduce_max_sync(full_mask, key);
  const int index = __reduce_min_sync(full_mask, key == best ? static_cast<int>(threadIdx.x) : INT_MAX);
  return from_key(best) + static_cast<float>(index);
}

// Sums of 16-bit limbs cannot overflow 32 bits, and the high word's overflow is not wanted.
DEVICE long long limb_sum(long long x) {
  using Wide = unsigned long long;
  const unsigned low = static_cast<unsigned>(x);
  const Wide bottom = __reduce_add_sync(full_mask, low & 0xffffu);
  const Wide middle = __reduce_add_sync(full_mask, low >> 16);
  const Wide top = __reduce_add_sync(full_mask, static_cast<unsigned>(x >> 32));
  return static_cast<long long>(bottom + (middle << 16) + (top << 32));
}

// Each step keeps half the values and sends the rest. Lane i ends with the sum of value i % N.
template <int N>
DEVICE float halving_sums(const Floats<N>& values, int lanes_apart = N) {
  if constexpr (N == 1) {
    float sum = values[0];
#pragma unroll
    for (int distance = lanes_apart; distance < 32; distance *= 2) {
      sum += __shfl_xor_sync(full_mask, sum, distance);
    }
    return sum;
  } else {
    constexpr int half = N / 2;
    const bool upper = lane() & half;
    Floats<half> kept;
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const float sent = upper ? values[i] : values[half + i];
      kept[i] = (upper ? values[half + i] : values[i]) + __shfl_xor_sync(full_mask, sent, half);
    }
    return halving_sums<half>(kept, lanes_apart);
  }
}

// The shuffle's own in-range predicate guards the add.
DEVICE float scan(float x) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    asm volatile(
        "{ .reg .f32 below; .reg .pred inside;"
        "  shfl.sync.up.b32 below|inside, %0, %1, 0, 0xffffffff;"
        "  @inside add.rn.f32 %0, below, %0; }"
        : "+f"(x)
        : "r"(distance));
  }
  return x;
}

DEVICE unsigned flag_scan(bool flag) {
  return __popc(__ballot_sync(full_mask, flag) & cuda::ptx::get_sreg_lanemask_le());
}

// Each warp posts its result in a slot, and all threads get the array of slots.
template <class T>
DEVICE const T* post(T warp_result) {
  __shared__ T slots[32];
  __syncthreads();
  if (lane() == 0) slots[threadIdx.x / 32] = warp_result;
  __syncthreads();
  return slots;
}

template <int Threads>
DEVICE unsigned block_sum(unsigned x) {
  const unsigned* slots = post(__reduce_add_sync(full_mask, x));
  return __reduce_add_sync(full_mask, lane() < Threads / 32 ? slots[lane()] : 0u);
}

template <int Threads>
DEVICE float block_max(float x) {
  const int* slots = post(__reduce_max_sync(full_mask, to_key(x)));
  return from_key(__reduce_max_sync(full_mask, slots[lane() % (Threads / 32)]));
}

// A tree costs too much to repeat in every warp, so the first warp finishes and broadcasts.
template <int Threads>
DEVICE float block_sum(float x) {
  constexpr int warps = Threads / 32;
  __shared__ float slots[warps];
  __shared__ float result;
  x = tree_sum(x);
  if (lane() == 0) slots[threadIdx.x / 32] = x;
  __syncthreads();
  if (threadIdx.x < 32) {
    x = tree_sum<warps>(slots[lane() % warps]);
    if (threadIdx.x == 0) result = x;
  }
  __syncthreads();
  return result;
}

}  // namespace by_hand
