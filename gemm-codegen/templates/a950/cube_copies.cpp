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
{%- if text.calls("LoadL0") %}

// L1 holds `lanes` rows of k.
template <typename T>
__aicore__ inline void LoadL0(
    const LocalTensor<T>& l0, const LocalTensor<T>& l1, uint32_t pitch, uint32_t lanes, uint32_t k)
{
    LoadData(l0, l1, TileLoad(pitch, lanes, k, lanes));
}
{%- endif %}
{%- if text.calls("TransposeToL0") %}

// L1 holds k rows of `lanes`.
template <typename T>
__aicore__ inline void TransposeToL0(
    const LocalTensor<T>& l0, const LocalTensor<T>& l1, uint32_t pitch, uint32_t lanes, uint32_t k)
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
    for (uint32_t done = 0; done < k; done += depth) {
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
