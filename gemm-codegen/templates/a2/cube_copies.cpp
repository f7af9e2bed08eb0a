{%- include "shared/into_l1.cpp" %}
{%- if text.calls("LoadL0A") || text.calls("LoadL0B") || cube.operand_bits == 16 %}

// Moves `count` fractals that lie `stride` fractals apart in L1 to consecutive places in L0.
__aicore__ inline void LoadFractals(
    const LocalTensor<Element>& l0, const LocalTensor<Element>& l1, uint32_t count, uint32_t stride, bool transpose)
{
    LoadData2DParams params;
    params.startIndex = 0;
    params.repeatTimes = count;
    params.srcStride = stride;
    params.sid = 0;
    params.dstGap = 0;
    params.ifTranspose = transpose;
    params.addrMode = 0;
    LoadData(l0, l1, params);
}
{%- endif %}
{%- if text.calls("LoadL0A") %}

// L1 holds m rows of k, and L0A wants them in bands of 16 rows.
__aicore__ inline void LoadL0A(
    const LocalTensor<Element>& l0, const LocalTensor<Element>& l1, uint32_t pitch, uint32_t m, uint32_t k)
{
    const uint32_t strips = DivideUp(k, C0);
    for (uint32_t row = 0; row < m; row += 16) {
        LoadFractals(l0[row * strips * C0], l1[row * C0], strips, pitch / 16, false);
    }
}
{%- endif %}
{%- if text.calls("LoadL0B") %}

// L1 holds n rows of k, in the very strips that L0B wants.
__aicore__ inline void LoadL0B(
    const LocalTensor<Element>& l0, const LocalTensor<Element>& l1, uint32_t pitch, uint32_t n, uint32_t k)
{
    const uint32_t strips = DivideUp(k, C0);
    if (n == pitch) {
        LoadFractals(l0, l1, strips * n / 16, 1, false);
        return;
    }
    for (uint32_t strip = 0; strip < strips; ++strip) {
        LoadFractals(l0[strip * n * C0], l1[strip * pitch * C0], n / 16, 1, false);
    }
}
{%- endif %}
{%- if cube.operand_bits == 32 && (text.calls("TransposeToL0A") || text.calls("TransposeToL0B")) %}

// 32-bit elements are transposed only by the 3D load, here with a 1x1 filter over `pitch` rows.
__aicore__ inline void LoadWindow(const LocalTensor<Element>& l0, const LocalTensor<Element>& l1, uint32_t pitch,
    uint32_t rows, uint32_t columns, bool transpose)
{
    LoadData3DParamsV2<Element> params;
    params.l1H = 1;
    params.l1W = pitch;
    params.channelSize = columns;
    params.mExtension = RoundUpTo(rows, 16);
    params.kExtension = columns;
    params.enTranspose = transpose;
    LoadData(l0, l1, params);
}
{%- endif %}
{%- if text.calls("TransposeToL0A") %}

// L1 holds k rows of m.
__aicore__ inline void TransposeToL0A(
    const LocalTensor<Element>& l0, const LocalTensor<Element>& l1, uint32_t pitch, uint32_t m, uint32_t k)
{
{%- if cube.operand_bits == 32 %}
    LoadWindow(l0, l1, pitch, k, m, true);
{%- else if cube.operand_bits == 16 %}
    const uint32_t squares = DivideUp(k, 16);
    for (uint32_t row = 0; row < m; row += 16) {
        LoadFractals(l0[row * squares * 16], l1[row * pitch], squares, 1, true);
    }
{%- else %}
    // Each 32x32 square yields a fractal for each of two bands of 16 rows.
    const uint32_t squares = DivideUp(k, 32);
    LoadData2dTransposeParams params;
    params.startIndex = 0;
    params.repeatTimes = squares;
    params.srcStride = 1;
    params.dstGap = 0;
    params.dstFracGap = squares - 1;
    for (uint32_t row = 0; row < m; row += 32) {
        LoadDataWithTranspose(l0[row * squares * 32], l1[row * pitch], params);
    }
{%- endif %}
}
{%- endif %}
{%- if text.calls("TransposeToL0B") %}

// L1 holds k rows of n.
__aicore__ inline void TransposeToL0B(
    const LocalTensor<Element>& l0, const LocalTensor<Element>& l1, uint32_t pitch, uint32_t n, uint32_t k)
{
{%- if cube.operand_bits == 32 %}
    // The path to L0B always transposes.
    LoadWindow(l0, l1, pitch, k, n, false);
{%- else if cube.operand_bits == 16 %}
    for (uint32_t row = 0; row < k; row += 16) {
        LoadFractals(l0[row * n], l1[row * C0], n / 16, pitch / 16, true);
    }
{%- else %}
    // Each square of C0 x C0 yields C0 / 16 neighbouring fractals.
    LoadData2dTransposeParams params;
    params.startIndex = 0;
    params.repeatTimes = n / C0;
    params.srcStride = pitch / C0;
    params.dstGap = C0 / 16 - 1;
    params.dstFracGap = 0;
    for (uint32_t row = 0; row < k; row += C0) {
        LoadDataWithTranspose(l0[row * n], l1[row * C0], params);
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
    params.blockLen = DivideUp(n * sizeof(T), 64);
    params.srcStride = 0;
    params.dstStride = 0;
    DataCopy(table, l1, params);
}
{%- endif %}
{%- if text.calls("FillWithOnes") %}

// One fractal for every 16 rows. The half 1.875 has the bits of the bfloat16 1.
__aicore__ inline void FillWithOnes(const LocalTensor<Element>& l0, uint32_t rows)
{
    InitConstValueParams<half> params;
    params.repeatTimes = 1;
    params.blockNum = rows / 16;
    params.dstGap = 0;
    params.initValue = static_cast<half>(1.875f);
    InitConstValue(l0.ReinterpretCast<half>(), params);
}
{%- endif %}
{%- include "shared/stores.cpp" %}
