// Each of these gives the block count, the workspace and the parameters of some of the kernels.
{%- for body in sizings %}
Sizing Size{{ loop.index0 }}(const Problem& problem, const Tiling& tiling, const Cores& cores)
{
{{ body }}}
{% endfor %}
constexpr Kernel KERNELS[] = {
{%- for kernel in project.kernels %}
    { {{- kernel.entry }}_launch, Size{{ sized_by[loop.index0] }}, {{ kernel.unit.design.parameters.len() }}, {{ kernel.unit.is_mixed() }}, {{ kernel.unit.design.has_workspace() }}, {{ kernel.unit.needs_sync_address() -}} },
{%- endfor %}
};
{%- for body in smalls %}

Choice Small{{ loop.index0 }}(const Problem& problem, const Cores& cores)
{
{{ body }}}
{%- endfor %}
{%- if !searches.is_empty() %}
{% include "auto.cpp" %}
{%- endif %}

// The fallback comes first.
constexpr Spec SPECS[] = {
{%- for (first, choose, tiling) in specs %}
    { {{- first }}, {{ choose }}, { {{- tiling -}} }},
{%- endfor %}
};
{%- if ranges.is_empty() %}

const Spec& SpecFor(const Problem&)
{
    return SPECS[0];
}
{%- else %}

// The launches that each entry of the tuning table serves: {{ axes[0] }}, {{ axes[1] }}, and the least and the most {{ axes[2] }}.
constexpr struct Served {
    uint64_t first, second, least, most;
    size_t spec;
} SERVED[] = {
{%- for range in ranges %}
    { {{- range.fixed[0] }}u, {{ range.fixed[1] }}u, {{ range.least }}u, {{ range.most }}u, {{ range.spec -}} },
{%- endfor %}
};

const Spec& SpecFor(const Problem& problem)
{
    const uint64_t first = problem.{{ axes[0] }}.value, second = problem.{{ axes[1] }}.value, varying = problem.{{ axes[2] }}.value;
    const Served* const found = std::partition_point(std::begin(SERVED), std::end(SERVED), [&](const Served& each) {
        return std::tie(each.first, each.second, each.most) < std::tie(first, second, varying);
    });
    const bool serves = found != std::end(SERVED) && found->first == first && found->second == second && found->least <= varying;
    return SPECS[serves ? found->spec : 0];
}
{%- endif %}
