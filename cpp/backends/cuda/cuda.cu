// The only code that needs an NVIDIA GPU: the calls into CUDA and cuBLAS.

#include "common/module.hpp"  // Python.h must come first.
//
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

#include "cuda/backend.hpp"

namespace latentcv::gpu {
namespace {

constexpr const char* kCheckDriver =
    "Check that nvidia-smi lists a GPU with CUDA 13 or later and that this process was not forked, "
    "or use backend='cpu'.";

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  // Otherwise cuBLAS's check after its next launch would report this failure again.
  static_cast<void>(cudaGetLastError());
  throw std::runtime_error(std::string(call) + " failed: " + cudaGetErrorString(status) + ". " +
                           (status == cudaErrorMemoryAllocation ? kFreeMemory : kCheckDriver));
}

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string(call) + " failed: " + cublasGetStatusString(status) + ". " +
                           (status == CUBLAS_STATUS_ALLOC_FAILED ? kFreeMemory : kCheckDriver));
}

#define CALL(function, ...) check(function(__VA_ARGS__), #function)

// They last as long as the process: CUDA may be gone by the time that static objects are destroyed.
int gpu = 0;
cudaStream_t stream = nullptr;
cublasHandle_t blas = nullptr;
cudaMemPool_t pool = nullptr;  // Stays null on a GPU without pools, such as a virtual one.
decltype(&cuCtxGetCurrent) get_context = nullptr;
decltype(&cuCtxSetCurrent) set_context = nullptr;

// Linking the driver instead would keep the module from loading on a machine without one.
template <class Function>
void find_in_driver(const char* name, Function& function) {
  void* found = nullptr;
  CALL(cudaGetDriverEntryPointByVersion, name, &found, 13000, cudaEnableDefault, nullptr);
  if (!found)
    throw std::runtime_error(std::string("The driver lacks ") + name + ". " + kCheckDriver);
  function = reinterpret_cast<Function>(found);
}

// The default pool hands freed memory back at every synchronisation, and other libraries share it.
void create_pool() {
  int supported = 0;
  CALL(cudaDeviceGetAttribute, &supported, cudaDevAttrMemoryPoolsSupported, gpu);
  if (!supported) return;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = gpu;
  CALL(cudaMemPoolCreate, &pool, &properties);
  std::uint64_t kept = UINT64_MAX;
  CALL(cudaMemPoolSetAttribute, pool, cudaMemPoolAttrReleaseThreshold, &kept);
}

std::uint64_t pool_bytes(cudaMemPoolAttr attribute) {
  std::uint64_t bytes = 0;
  if (pool) CALL(cudaMemPoolGetAttribute, pool, attribute, &bytes);
  return bytes;
}

// The current GPU belongs to the thread, and other libraries may change it or rely on it. The
// context is restored, not the GPU's number, which would start a context on GPU 0 in a new thread.
class OnOurGpu {
 public:
  OnOurGpu() {
    get_context(&before_);
    CALL(cudaSetDevice, gpu);
  }
  ~OnOurGpu() { set_context(before_); }

 private:
  CUcontext before_ = nullptr;
};

__global__ void map_kernel(const Mapping mapping) {
  mapping.run(Size{blockIdx.x} * blockDim.x + threadIdx.x, Size{gridDim.x} * blockDim.x);
}

struct Cuda {
  using Event = cudaEvent_t;
  static constexpr cublasOperation_t kPlain = CUBLAS_OP_N, kTransposed = CUBLAS_OP_T;

  static void open() {
    if (!set_context) {
      CALL(cudaGetDevice, &gpu);
      find_in_driver("cuCtxGetCurrent", get_context);
      find_in_driver("cuCtxSetCurrent", set_context);
    }
    const OnOurGpu current;
    // A stream belongs to the current context, which until here may be another library's own.
    if (!stream) CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
    // This fails on a GPU that the module holds no code for.
    cudaFuncAttributes attributes;
    CALL(cudaFuncGetAttributes, &attributes, reinterpret_cast<const void*>(map_kernel));
    if (blas) return;
    if (!pool) create_pool();
    cublasHandle_t handle;
    CALL(cublasCreate, &handle);
    CALL(cublasSetStream, handle, stream);
    blas = handle;
  }

  static double free_bytes() {
    const OnOurGpu current;
    // Released arrays count as free only once the stream has caught up.
    CALL(cudaStreamSynchronize, stream);
    std::size_t free, total;
    CALL(cudaMemGetInfo, &free, &total);
    return static_cast<double>(free + pool_bytes(cudaMemPoolAttrReservedMemCurrent) -
                               pool_bytes(cudaMemPoolAttrUsedMemCurrent));
  }

  static void trim() {
    if (!pool) return;
    const OnOurGpu current;
    CALL(cudaStreamSynchronize, stream);
    CALL(cudaMemPoolTrimTo, pool, 0);
  }

  static double* allocate(std::size_t bytes) {
    const OnOurGpu current;
    void* values;
    pool ? CALL(cudaMallocFromPoolAsync, &values, bytes, pool, stream)
         : CALL(cudaMalloc, &values, bytes);
    return static_cast<double*>(values);
  }

  static void release(double* values) {
    const OnOurGpu current;
    if (pool) return CALL(cudaFreeAsync, values, stream);
    CALL(cudaStreamSynchronize, stream);
    CALL(cudaFree, values);
  }

  static double* pin(std::size_t bytes) {
    const OnOurGpu current;
    void* values;
    CALL(cudaMallocHost, &values, bytes);
    return static_cast<double*>(values);
  }

  static void unpin(double* values) {
    const OnOurGpu current;
    CALL(cudaStreamSynchronize, stream);
    CALL(cudaFreeHost, values);
  }

  static void upload(double* to, const double* from, std::size_t bytes) {
    const OnOurGpu current;
    CALL(cudaMemcpyAsync, to, from, bytes, cudaMemcpyHostToDevice, stream);
  }

  static void download(double* to, const double* from, std::size_t bytes) {
    const OnOurGpu current;
    CALL(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToHost, stream);
  }

  static void record(Event& event) {
    const OnOurGpu current;
    if (!event) CALL(cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
    CALL(cudaEventRecord, event, stream);
  }

  static void wait(Event event) {
    const OnOurGpu current;
    CALL(cudaEventSynchronize, event);
  }

  static void forget(Event event) {
    const OnOurGpu current;
    CALL(cudaEventDestroy, event);
  }

  template <class... Arguments>
  static void gemm(Arguments... arguments) {
    const OnOurGpu current;
    CALL(cublasDgemm_64, blas, arguments...);
  }

  static void launch(Mapping mapping) {
    const OnOurGpu current;
    constexpr unsigned kThreads = 256;
    const auto blocks = static_cast<unsigned>(std::min<Size>(mapping.size / kThreads + 1, 1 << 16));
    void* arguments[] = {&mapping};
    CALL(cudaLaunchKernel, map_kernel, blocks, kThreads, arguments, 0, stream);
  }
};

}  // namespace
}  // namespace latentcv::gpu

PyMODINIT_FUNC PyInit__cuda() {
  using namespace latentcv::gpu;
  return make_module<CudaBackend<Cuda>>("_cuda");
}
