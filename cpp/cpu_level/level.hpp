#pragma once

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define LATENTCV_X86_64 1
#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif
#endif

namespace latentcv::processor {

#ifdef LATENTCV_X86_64

struct Registers {
  unsigned eax, ebx, ecx, edx;
};

inline Registers cpuid(unsigned leaf) {
  Registers out{};
#ifdef _MSC_VER
  __cpuidex(reinterpret_cast<int*>(&out), static_cast<int>(leaf), 0);
#else
  __cpuid_count(leaf, 0, out.eax, out.ebx, out.ecx, out.edx);
#endif
  return out;
}

/// The kinds of register that the operating system saves. Needs OSXSAVE.
inline unsigned saved_registers() {
#ifdef _MSC_VER
  return static_cast<unsigned>(_xgetbv(0));
#else
  unsigned low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

template <int... Bits>
bool has(unsigned flags) {
  return ((flags >> Bits & 1) && ...);
}

/// The highest level of the x86-64 psABI, among those that we build, that can run here.
inline const char* best_level() {
  if (cpuid(0).eax < 7) return "baseline";
  const unsigned basic = cpuid(1).ecx, later = cpuid(7).ebx, extended = cpuid(0x80000001).ecx;
  const bool v3 = has<0, 9, 13, 19, 20, 23>(basic) &&  // SSE3, SSSE3, CX16, SSE4.1, SSE4.2, POPCNT
                  has<12, 22, 27, 28, 29>(basic) &&    // FMA, MOVBE, OSXSAVE, AVX, F16C
                  has<3, 5, 8>(later) &&               // BMI1, AVX2, BMI2
                  has<0, 5>(extended) &&               // LAHF, LZCNT
                  has<1, 2>(saved_registers());        // XMM, YMM
  if (!v3) return "baseline";
  const bool v4 = has<16, 17, 28, 30, 31>(later) &&  // AVX-512 F, DQ, CD, BW, VL
                  has<5, 6, 7>(saved_registers());   // masks, ZMM
  return v4 ? "v4" : "v3";
}

#else

inline const char* best_level() { return "baseline"; }

#endif

}  // namespace latentcv::processor
