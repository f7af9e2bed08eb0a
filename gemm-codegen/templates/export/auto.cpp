{% include "arithmetic.cpp" %}

// All that a search depends on.
struct Given {
    uint64_t m, n, k, count, leadingA, leadingB, leadingC;
    uint32_t cores, physicalCores;
};

// A choice, and its cycles by the policy's rule of thumb.
struct Weighed {
    float cycles;
    Choice choice;
};

// A model launches the same few shapes at every step, so each thread keeps its latest choices.
struct Memory {
    Weighed (*search)(const Given&);
    Given given;
    Weighed found;
};
constexpr size_t MEMORIES = {{ crate::host::auto::REMEMBERED_CHOICES }};
thread_local Memory memories[MEMORIES];
thread_local size_t searches;

const Weighed& Recall(Weighed (*search)(const Given&), const Problem& problem, const Cores& cores)
{
    const Given given = {problem.m.value, problem.n.value, problem.k.value, problem.count.value,
                         problem.leading[0].value, problem.leading[1].value, problem.leading[2].value,
                         static_cast<uint32_t>(cores.wanted.value), static_cast<uint32_t>(cores.physical.value)};
    static_assert(std::has_unique_object_representations_v<Given>);
    for (const Memory& memory : memories) {
        if (memory.search == search && memcmp(&memory.given, &given, sizeof(given)) == 0) {
            return memory.found;
        }
    }
    return (memories[searches++ % MEMORIES] = {search, given, search(given)}).found;
}

template <Weighed (*search)(const Given&)>
Choice Remembered(const Problem& problem, const Cores& cores)
{
    return Recall(search, problem, cores).choice;
}
{%- for body in searches %}

// Printed from ascend-gemm's own search, which it matches bit for bit under -ffp-contract=off -fno-fast-math.
Weighed Search{{ loop.index0 }}(const Given& given)
{
{{ body }}}
{%- endfor %}
