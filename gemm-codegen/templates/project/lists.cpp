
// What the tensors of a list must measure along one axis: each alone, or all together.
struct Side {
    enum { ANY, EACH, TOGETHER } rule;
    uint64_t length;
};
{% if kernel.is_unrelated() %}
inline Side Any() { return {Side::ANY, 0}; }
{%- else %}
inline Side Each(uint64_t length) { return {Side::EACH, length}; }
[[maybe_unused]] inline Side Together(uint64_t length) { return {Side::TOGETHER, length}; }
{%- endif %}

const {{ op }}_tensor& TensorOf(const char* name, const {{ op }}_tensor* tensors, uint64_t index)
{
    if (tensors == nullptr) {
        Refuse(INVALID, "%s_tensors is NULL", name);
    }
    Limited("a side of a tensor in a list", std::max(tensors[index].rows, tensors[index].columns));
    return tensors[index];
}

void CheckPlaceList(Argument argument, const void* table, const {{ op }}_tensor* tensors, uint64_t count, Side rows,
                    Side columns)
{
    spans.push_back({argument.name, Address(table), count * sizeof(*tensors), 8, READ});
    uint64_t allRows = 0, allColumns = 0;
    for (uint64_t index = 0; index < count; ++index) {
        const {{ op }}_tensor& tensor = TensorOf(argument.name, tensors, index);
        if ((rows.rule == Side::EACH && tensor.rows != rows.length) ||
            (columns.rule == Side::EACH && tensor.columns != columns.length)) {
            Refuse(INVALID, "tensor %" PRIu64 " of %s is %" PRIu64 "x%" PRIu64 ", which disagrees with m, n and k", index,
                   argument.name, tensor.rows, tensor.columns);
        }
        // The kernel reads the table as it is, so no default can be filled in.
        if (CheckPlace(argument, tensor.data, tensor.rows, tensor.columns, tensor.ld).ld != tensor.ld) {
            Refuse(INVALID, "tensor %" PRIu64 " of %s has no leading dimension", index, argument.name);
        }
        allRows += tensor.rows;
        allColumns += tensor.columns;
    }
    if ((rows.rule == Side::TOGETHER && allRows > rows.length) ||
        (columns.rule == Side::TOGETHER && allColumns > columns.length)) {
        const bool byRows = rows.rule == Side::TOGETHER;
        Refuse(INVALID, "the tensors of %s have %" PRIu64 " %s together, but may have at most %" PRIu64, argument.name,
               byRows ? allRows : allColumns, byRows ? "rows" : "columns", byRows ? rows.length : columns.length);
    }
}
{%- if kernel.is_unrelated() %}

// m and allColumns are sums over the products, and n and k the largest.
struct Sizes {
    uint64_t m, n, k, allColumns;
};

Sizes SizesOf(const {{ op }}_args& args)
{
    Sizes sizes = {0, 0, 0, 0};
    for (uint64_t index = 0; index < args.count; ++index) {
        const auto& a = TensorOf("a", args.a_tensors, index);
        const auto& b = TensorOf("b", args.b_tensors, index);
        const auto& c = TensorOf("c", args.c_tensors, index);
        if (a.columns != b.rows || a.rows != c.rows || b.columns != {% if kernel.spec.gated().is_some() %}2 * {% endif %}c.columns) {
            Refuse(INVALID, "in product %" PRIu64 ", the shapes of a, b and c disagree", index);
        }
        sizes = {Limited("m", sizes.m + a.rows), std::max(sizes.n, b.columns), std::max(sizes.k, a.columns),
                 sizes.allColumns + b.columns};
    }
    return sizes;
}
{%- endif %}
