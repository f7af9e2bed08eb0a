{% for line in kernel.summary -%}
// {{ line }}
{% endfor -%}
#include "kernel_operator.h"

#if {{ other_chips }}
#error "This kernel is for another chip, and would compute wrong results on this one. Set `arch` and emit it again."
#endif
{%- if l2_hint %}

// Under -xcce the header only declares where the runtime puts the offset that bypasses L2.
#if defined(ASCEND_GEMM_TYPE_BY_FLAG) && defined(L2_CACHE_HINT) && !defined(ASCEND_GEMM_HAS_L2_OFFSET)
#define ASCEND_GEMM_HAS_L2_OFFSET
inline __gm__ struct OpSystemRunCfg g_opSystemRunCfg{0};
#endif
{%- endif %}

namespace {{ kernel.name }}_impl {
using namespace AscendC;

{{ definitions }}
{{ body }}
} // namespace {{ kernel.name }}_impl

// CANN generations spell the kernel's type differently.
extern "C"
{%- if kernel.has_all_core_barrier() %}
#if defined(ASCEND_GEMM_HAS_SCHEDMODE)
__schedmode__(1) // The cores wait for each other, so none may start before all are free.
#endif
{%- endif %}
#if defined(ASCEND_GEMM_TYPE_BY_ATTRIBUTE)
__global__ {% if kernel.is_mixed() %}__mix__(1, {{ vector_cores }}){% else %}__cube__{% endif %}
#else
__global__ __aicore__
#endif
void {{ kernel.name }}_kernel(
{%- for line in signature %}
    {{ line }}
{%- endfor %})
{
#if !defined(ASCEND_GEMM_TYPE_BY_ATTRIBUTE) && !defined(ASCEND_GEMM_TYPE_BY_FLAG)
    KERNEL_TASK_TYPE_DEFAULT({% if kernel.is_mixed() %}KERNEL_TYPE_MIX_AIC_1_{{ vector_cores }}{% else %}KERNEL_TYPE_AIC_ONLY{% endif %});
#endif
    namespace impl = {{ kernel.name }}_impl;
{%- if kernel.is_mixed() %}
    if (syncAddress != 0) {
        AscendC::SetSyncBaseAddr(syncAddress);
    }
{%- else %}
    (void)syncAddress;
{%- endif %}
    impl::Params p;
{%- for parameter in kernel.parameters %}
    p.{{ parameter.name }} = {{ parameter.name }};
{%- endfor %}
    impl::Run(p);
}

