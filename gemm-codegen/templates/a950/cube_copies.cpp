{%- include "shared/into_l1.cpp" %}

// Describes `rows` x `columns` of strips that lie `pitch` rows apart in L1, for a tile of so many `lanes` in L0.
__aicore__ inline LoadData2DParamsV2 TileLoad(uint32_t pitch, uint32_t rows, uint32_t columns, uint32_t lanes)
{
    LoadData2DParamsV2 params;
    params.mStartPosition = 0;
    params.kStartPosition = 0;
    params.mStep = DivideUp(rows, 16);
    params.kStep = DivideUp(columns, C0);
    params.srcStride = pitch / 16;
    params.dstStride = lanes / 16;
    params.ifTranspose = false;
    return params;
}
{%- if is_mx %}
{%- include "a950/mx_scales.cpp" %}
{%- endif %}
{%- if text.calls("LoadL0") %}

// L1 holds `lanes` rows of k.
template <typename T>
__aicore__ inline void LoadL0(
    const LocalTensor<T>& l0, const LocalTensor<T>& l1, uint32_t pitch, uint32_t lanes, uint32_t k
    {%- if is_mx %},
    const LocalTensor<fp8_e8m0_t>& scales, uint32_t pairs{% endif %})
{
{%- if is_mx %}
    LoadData(l0, l1, scales, TileLoad(pitch, lanes, k, lanes), ScalesLoad(pairs, lanes, k));
{%- else %}
    LoadData(l0, l1, TileLoad(pitch, lanes, k, lanes));
{%- endif %}
}
{%- endif %}
{%- if text.calls("TransposeToL0") %}

// L1 holds k rows of `lanes`.
template <typename T>
__aicore__ inline void TransposeToL0(
    const LocalTensor<T>& l0, const LocalTensor<T>& l1, uint32_t pitch, uint32_t lanes, uint32_t k
    {%- if is_mx %},
    const LocalTensor<fp8_e8m0_t>& scales, uint32_t pairs{% endif %})
{
{%- if cube.operand_bits > 8 %}
    LoadData2DParamsV2 params = TileLoad(pitch, k, lanes, lanes);
    params.ifTranspose = true;
    LoadData(l0, l1, params);
{%- else %}
    // Squares of C0 are transposed whole. If the lanes end inside one, each strip overwrites the excess of the last.
    const uint32_t depth = lanes % C0 == 0 ? RoundUpTo(k, C0) : C0;
    LoadData2DParamsV2 params = TileLoad(pitch, depth, lanes, lanes);
    params.ifTranspose = true;
{%- if is_mx %}
    LoadData(l0, l1, scales, params, ScalesLoad(pairs, lanes, k));
{%- endif %}
    for (uint32_t done = {% if is_mx %}depth{% else %}0{% endif %}; done < k; done += depth) {
        LoadData(l0[done * lanes], l1[done * C0], params);
    }
{%- endif %}
}
{%- endif %}
{%- if text.calls("LoadBiasTable") %}

template <typename T>
__aicore__ inline void LoadBiasTable(const LocalTensor<Accumulator>& table, const LocalTensor<T>& l1, uint32_t n)
{
    DataCopyParams params;
    params.blockCount = 1;
    params.blockLen = 2 * DivideUp(n * sizeof(T), 64);
    params.srcStride = 0;
    params.dstStride = 0;
    DataCopy(table, l1, params);
}
{%- endif %}
{%- include "shared/stores.cpp" %}
{%- if text.calls("ShareAccumulator") %}

constexpr FixpipeConfig ROWS_TO_UB = {CO2Layout::ROW_MAJOR, true};

// Gives the upper half of an accumulator's rows to the first vector core, and the lower half to the second.
__aicore__ inline void ShareAccumulator(const LocalTensor<Accumulator>& ub, uint32_t width,
    const LocalTensor<Accumulator>& l0c, uint32_t paddedRows, uint32_t rows)
{
    {{ fixpipe_params }} params;
    params.mSize = RoundUpTo(rows, 2);
    params.nSize = width;
    params.srcStride = paddedRows;
    params.dstStride = width;
    params.quantPre = QuantMode_t::NoQuant;
    params.reluEn = false;
    params.unitFlag = {% if cube.unit_flag %}3{% else %}0{% endif %};
    params.dualDstCtl = 1;
    Fixpipe<Accumulator, Accumulator, ROWS_TO_UB>(ub, l0c, params);
}
{%- endif %}
