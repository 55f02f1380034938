// The dependent chain that every C++ contender runs. It mirrors chain.py line by line.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/std/array>
#include <cuda/std/type_traits>

#define DEVICE __device__ __forceinline__

constexpr unsigned full_mask = 0xffffffffu;
constexpr int unroll = 8;

template <int N>
using Floats = cuda::std::array<float, N>;

DEVICE unsigned lane() { return threadIdx.x % 32; }

// A step on several values makes them from one with `fan_out`, and returns to one with `fold`.
template <int N>
DEVICE Floats<N> fan_out(float x) {
  Floats<N> values;
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = x * (i + 1.5f);
  return values;
}

template <int N>
DEVICE float fold(const Floats<N>& values) {
  float folded = values[0];
#pragma unroll
  for (int i = 1; i < N; ++i) folded = fmaf(folded, 0.5f, values[i]);
  return folded;
}

// Every lane gets the values that lanes 0 to N - 1 hold.
template <int N>
DEVICE Floats<N> gather(float mine) {
  Floats<N> values;
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = __shfl_sync(full_mask, mine, i);
  return values;
}

template <class T>
DEVICE T link(T result, T own, T gain) {
  if constexpr (cuda::std::is_integral_v<T>) {
    return result ^ own;
  } else {
    return result * gain + own;
  }
}

template <class T, class Step>
DEVICE void chain(const T* inputs, const unsigned* extras, T* outputs, int steps, T gain, Step step) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const T own = inputs[thread];
  const unsigned extra = extras[thread];
  T x = own;
#pragma unroll 1
  for (; steps >= unroll; steps = (steps - unroll) * blockDim.y) {
#pragma unroll
    for (int i = 0; i < unroll; ++i) x = link<T>(step(x, extra), own, gain);
  }
#pragma unroll 1
  for (; steps > 0; --steps) x = link<T>(step(x, extra), own, gain);
  outputs[thread] = x;
}

// Defines the kernel `name`, whose step is an expression in `x` and `extra`.
#define CHAIN(name, T, ...)                                                                              \
  extern "C" __global__ void name(const T* inputs, const unsigned* extras, T* outputs, int steps,        \
                                  float gain) {                                                          \
    chain<T>(inputs, extras, outputs, steps, static_cast<T>(gain),                                       \
             [](T x, [[maybe_unused]] unsigned extra) -> T { return __VA_ARGS__; });                     \
  }
