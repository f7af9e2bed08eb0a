// Gives PyTorch an "npu" device whose memory is the stand-in CANN's. Operators run on the CPU, through the copies that
// __init__.py registers.
#include <ATen/EmptyTensor.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <map>
#include <mutex>
#include <set>

#include "acl/acl.h"

extern "C" int standInMallocForTorch(void** address, size_t bytes);

namespace {

constexpr auto NPU = c10::DeviceType::PrivateUse1;

struct Guard : c10::impl::NoOpDeviceGuardImpl<NPU> {
    c10::Device getDevice() const override
    {
        int32_t id = 0;
        TORCH_CHECK(aclrtGetDevice(&id) == ACL_SUCCESS || aclrtSetDevice(0) == ACL_SUCCESS);
        return {NPU, static_cast<c10::DeviceIndex>(id)};
    }
    void setDevice(c10::Device device) const override { uncheckedSetDevice(device); }
    void uncheckedSetDevice(c10::Device device) const noexcept override
    {
        if (device.has_index()) {
            aclrtSetDevice(device.index());
        }
    }
    c10::Device exchangeDevice(c10::Device device) const override
    {
        const c10::Device previous = getDevice();
        setDevice(device);
        return previous;
    }
    c10::DeviceIndex deviceCount() const noexcept override { return 2; }
};

// Like torch_npu's, it keeps freed memory for the next tensor of that size. What a graph allocates stays the graph's.
struct Allocator : c10::Allocator {
    struct Block {
        void* address;
        std::pair<c10::DeviceIndex, size_t> kind;
        bool isGraphs;
    };
    static inline std::mutex mutex;
    static inline auto& spare = *new std::map<std::pair<c10::DeviceIndex, size_t>, std::vector<void*>>;
    static inline auto& fractals = *new std::set<const void*>;
    static inline bool isCapturing = false;

    c10::DataPtr allocate(size_t bytes) override
    {
        const c10::Device device = Guard().getDevice();
        if (bytes == 0) {
            return {nullptr, device};
        }
        const std::lock_guard lock(mutex);
        std::vector<void*>& blocks = spare[{device.index(), bytes}];
        void* address = nullptr;
        if (blocks.empty()) {
            TORCH_CHECK(standInMallocForTorch(&address, bytes) == ACL_SUCCESS);
        } else {
            address = blocks.back();
            blocks.pop_back();
        }
        return {address, new Block{address, {device.index(), bytes}, isCapturing}, Free, device};
    }
    static void Free(void* context)
    {
        const std::unique_ptr<Block> block(static_cast<Block*>(context));
        const std::lock_guard lock(mutex);
        fractals.erase(block->address);
        if (!block->isGraphs) {
            spare[block->kind].push_back(block->address);
        }
    }
    void copy_data(void*, const void*, size_t) const override { TORCH_CHECK(false, "not supported"); }
} allocator;

const c10::DispatchKeySet KEYS(c10::DispatchKey::PrivateUse1);

at::Tensor Empty(c10::IntArrayRef size, std::optional<at::ScalarType> type, std::optional<at::Layout>,
                 std::optional<at::Device> device, std::optional<bool>, std::optional<at::MemoryFormat> format)
{
    const c10::OptionalDeviceGuard guard(device);
    return at::detail::empty_generic(size, &allocator, KEYS, c10::dtype_or_default(type), format);
}

at::Tensor EmptyStrided(c10::IntArrayRef size, c10::IntArrayRef stride, std::optional<at::ScalarType> type,
                        std::optional<at::Layout>, std::optional<at::Device> device, std::optional<bool>)
{
    const c10::OptionalDeviceGuard guard(device);
    return at::detail::empty_strided_generic(size, stride, &allocator, KEYS, c10::dtype_or_default(type));
}

// Only for the empty tensors that operators make to hold their results.
const at::Tensor& Resize(const at::Tensor& self, c10::IntArrayRef size, std::optional<at::MemoryFormat> format)
{
    TORCH_CHECK(self.numel() == 0);
    const at::Tensor fresh = Empty(size, self.scalar_type(), {}, self.device(), {}, format);
    self.unsafeGetTensorImpl()->set_storage_keep_dtype(fresh.storage());
    self.unsafeGetTensorImpl()->set_sizes_and_strides(fresh.sizes(), fresh.strides());
    return self;
}

void OnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) { at::native::cpu_fallback(op, stack); }

} // namespace

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);
static c10::AllocatorRegisterer<NPU> registered(&allocator);

// An operator, as torch_npu's is, so that it costs a dispatch here too.
TORCH_LIBRARY(npu, library)
{
    library.def("get_npu_format", [](const at::Tensor& self) -> int64_t {
        const std::lock_guard lock(Allocator::mutex);
        return Allocator::fractals.count(self.storage().data()) ? 29 : 2;
    });
    library.def("_mark_fractal", [](const at::Tensor& self) {
        const std::lock_guard lock(Allocator::mutex);
        Allocator::fractals.insert(self.storage().data());
    });
    library.def("_set_capturing", [](bool isCapturing) { Allocator::isCapturing = isCapturing; });
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library)
{
    library.impl("empty.memory_format", Empty);
    library.impl("empty_strided", EmptyStrided);
    library.impl("resize_", Resize);
    library.impl("as_strided", at::native::as_strided_tensorimpl);
    library.impl("view", at::native::view);
    library.impl("_reshape_alias", at::native::_reshape_alias);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library)
{
    library.fallback(torch::CppFunction::makeFromBoxedFunction<&OnCpu>());
}
