
void CheckAcl(const char* call, aclError code)
{
    if (code != ACL_SUCCESS) {
        const char* message = aclGetRecentErrMsg();
        Refuse({{ upper }}_DEVICE_ERROR, "%s failed with code %d. %s", call, code, message != nullptr ? message : "");
    }
}

struct Device {
    int32_t id;
    uint64_t cores, syncAddress;
};

Device Describe(int32_t id)
{
    const char* soc = aclrtGetSocName();
    soc = soc != nullptr ? soc : "chip with no name";
    // A family's bare name, such as Ascend910B, is a chip of an earlier generation.
    const auto isIn = [&](const char* family) { return strncmp(soc, family, strlen(family)) == 0 && strcmp(soc, family) != 0; };
    if ({% for family in project.target().soc_families() %}!isIn("{{ family }}"){% if !loop.last %} && {% endif %}{% endfor %}) {
        Refuse({{ upper }}_DEVICE_ERROR, "this kernel is for {{ design.spec.arch().spelling() }}, but device %d is an unsupported %s; "
               "export it again with that chip's `arch` in the spec, if there is one", id, soc);
    }
    int64_t cores = 0;
    CheckAcl("aclGetDeviceCapability", aclGetDeviceCapability(static_cast<uint32_t>(id), ACL_DEVICE_INFO_AI_CORE_NUM, &cores));
    if (cores <= 0) {
        Refuse({{ upper }}_DEVICE_ERROR, "device %d reports %" PRId64 " cube cores", id, cores);
    }
    Device device = {id, static_cast<uint64_t>(cores), 0};
    // A partitioned device reports the whole chip's cores.
    if (const char* fewer = getenv("ASCEND_GEMM_CUBE_CORES"); fewer != nullptr && *fewer != '\0') {
        char* end = nullptr;
        const uint64_t number = strtoull(fewer, &end, 10);
        if (*end != '\0' || number == 0 || number > device.cores) {
            Refuse(INVALID, "ASCEND_GEMM_CUBE_CORES is \"%s\", but must be a number from 1 to %" PRId64, fewer, cores);
        }
        device.cores = number;
    }
{%- if project.needs_sync_address() %}
#ifdef ASCEND_GEMM_SYNC_ADDRESS_FROM_RT
    uint32_t length = 0;
    CheckAcl("rtGetC2cCtrlAddr", rtGetC2cCtrlAddr(&device.syncAddress, &length));
#else
    void* address = nullptr;
    CheckAcl("aclrtGetHardwareSyncAddr", aclrtGetHardwareSyncAddr(&address));
    device.syncAddress = Address(address);
#endif
{%- endif %}
    return device;
}

const Device& CurrentDevice()
{
    thread_local Device latest = {-1, 0, 0};
    int32_t id = 0;
    CheckAcl("aclrtGetDevice", aclrtGetDevice(&id));
    if (id != latest.id) {
        latest = Describe(id);
    }
    return latest;
}

// The cube cores that the host lets work on this stream use.
uint64_t CoresOn(void* stream, bool isMixed)
{
    uint64_t cores = CurrentDevice().cores;
    if (StreamResourceLimit != nullptr) {
        uint32_t limit = 0;
        CheckAcl("aclrtGetStreamResLimit", StreamResourceLimit(stream, 0, &limit));
        cores = std::min<uint64_t>(cores, limit);
        if (isMixed) {
            CheckAcl("aclrtGetStreamResLimit", StreamResourceLimit(stream, 1, &limit));
            cores = std::min<uint64_t>(cores, limit / 2);
        }
    }
    return std::max<uint64_t>(cores, 1);
}

using KernelSet = std::bitset<{{ project.kernels.len() }}>;

// The kernels that this thread has launched on the stream with no error, if the stream is one of its latest.
KernelSet& ProvenOn(int32_t device, void* stream)
{
    constexpr size_t STREAMS = 16;
    struct Proven { int32_t device; void* stream; KernelSet kernels; };
    thread_local Proven known[STREAMS];
    thread_local size_t added;
    for (Proven& each : known) {
        if (each.device == device && each.stream == stream) {
            return each.kernels;
        }
    }
    return (known[added++ % STREAMS] = {device, stream, {}}).kernels;
}
