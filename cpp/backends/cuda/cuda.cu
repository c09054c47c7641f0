// The only code that needs an NVIDIA GPU: one call into CUDA or cuBLAS per function.

#include "common/module.hpp"  // Python.h must come first.
//
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <algorithm>

#include "cuda/backend.hpp"

namespace latentcv::gpu {
namespace {

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  // Otherwise the check after the next launch would report this failure again.
  static_cast<void>(cudaGetLastError());
  throw std::runtime_error(
      std::string(call) + " failed: " + cudaGetErrorString(status) + ". " +
      (status == cudaErrorMemoryAllocation
           ? kFreeMemory
           : "Check that nvidia-smi lists a GPU with CUDA 13 or later and that "
             "this process was not forked, or use backend='cpu'."));
}

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string(call) + " failed: " + cublasGetStatusString(status) + ". " +
                           kFreeMemory);
}

#define CALL(function, ...) check(function(__VA_ARGS__), #function)

// They last as long as the process: CUDA may be gone by the time that static objects are destroyed.
int gpu = 0;
cudaStream_t stream = nullptr;
cublasHandle_t blas = nullptr;

// The current GPU belongs to the thread, and other libraries may change it or rely on it.
class OnOurGpu {
 public:
  OnOurGpu() {
    CALL(cudaGetDevice, &before_);
    CALL(cudaSetDevice, gpu);
  }
  ~OnOurGpu() {
    if (before_ != gpu && cudaSetDevice(before_) != cudaSuccess)
      static_cast<void>(cudaGetLastError());
  }

 private:
  int before_ = 0;
};

__global__ void map_kernel(const Mapping mapping) {
  mapping.run(Size{blockIdx.x} * blockDim.x + threadIdx.x, Size{gridDim.x} * blockDim.x);
}

struct Cuda {
  using Event = cudaEvent_t;
  static constexpr cublasOperation_t kPlain = CUBLAS_OP_N, kTransposed = CUBLAS_OP_T;

  static void open() {
    if (!stream) {
      CALL(cudaGetDevice, &gpu);
      CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
    }
    const OnOurGpu current;
    // This fails on a GPU that the module holds no code for.
    cudaFuncAttributes attributes;
    CALL(cudaFuncGetAttributes, &attributes, map_kernel);
    if (blas) return;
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
    return static_cast<double>(free);
  }

  static double* allocate(std::size_t bytes) {
    const OnOurGpu current;
    void* values;
    CALL(cudaMallocAsync, &values, bytes, stream);
    return static_cast<double*>(values);
  }

  static void release(double* values) {
    const OnOurGpu current;
    CALL(cudaFreeAsync, values, stream);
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

  static void launch(const Mapping& mapping) {
    const OnOurGpu current;
    constexpr unsigned kThreads = 256;
    const auto blocks = static_cast<unsigned>(std::min<Size>(mapping.size / kThreads + 1, 1 << 16));
    map_kernel<<<blocks, kThreads, 0, stream>>>(mapping);
    check(cudaGetLastError(), "The element-wise kernel");
  }
};

}  // namespace
}  // namespace latentcv::gpu

PyMODINIT_FUNC PyInit__cuda() {
  using namespace latentcv::gpu;
  return make_module<CudaBackend<Cuda>>("_cuda");
}
