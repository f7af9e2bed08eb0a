
// Copies rows from GM into L1 as strips of C0 columns, `pitch` rows apart.
template <typename T>
__aicore__ inline void CopyRowsToL1(
    const LocalTensor<T>& l1, uint32_t pitch, const GlobalTensor<T>& gm, uint64_t ld, uint32_t rows, uint32_t columns)
{
    constexpr uint32_t LINE = 32 / sizeof(T);
{%- if cube.few_rows %}
    // For a few whole-strip rows, plain copies cost less than the converting one.
    if (rows < 8 && columns % LINE == 0) {
        DataCopyParams lines;
        lines.blockCount = columns / LINE;
        lines.blockLen = 1;
        lines.srcStride = 0;
        lines.dstStride = pitch - 1;
        for (uint32_t row = 0; row < rows; ++row) {
            DataCopy(l1[row * LINE], gm[row * ld], lines);
        }
        return;
    }
{%- endif %}
    // The source stride has 16 bits, so rows that lie further apart go one at a time.
    const bool together = ld <= 65535;
    Nd2NzParams params;
    params.ndNum = 1;
    params.nValue = together ? rows : 1;
    params.dValue = columns;
    params.srcNdMatrixStride = 0;
    params.srcDValue = together ? ld : columns;
    params.dstNzC0Stride = pitch;
    params.dstNzNStride = 1;
    params.dstNzMatrixStride = 0;
    for (uint32_t row = 0; row < rows; row += together ? rows : 1) {
        DataCopy(l1[row * LINE], gm[row * ld], params);
    }
}
{%- if cube.operand_bits == 4 %}

// The converting copy counts nibbles by the byte.
__aicore__ inline void CopyRowsToL1(const LocalTensor<int4b_t>& l1, uint32_t pitch, const GlobalTensor<int8_t>& gm,
    uint64_t ld, uint32_t rows, uint32_t columns)
{
    CopyRowsToL1(l1.ReinterpretCast<int8_t>(), pitch, gm, ld / 2, rows, DivideUp(columns, 2));
}
{%- endif %}
{%- if text.calls("CopyStripsToL1") %}

// Copies a matrix that GM already holds as strips, `ld` rows apart.
template <typename T>
__aicore__ inline void CopyStripsToL1(const LocalTensor<Element>& l1, uint32_t pitch, const GlobalTensor<T>& gm,
    uint64_t ld, uint32_t rows, uint32_t columns)
{
    const uint32_t strips = DivideUp(columns, C0);
    // The source gap has 16 bits, so strips that lie further apart go one at a time.
    const bool together = ld - rows <= 65535;
    DataCopyParams params;
    params.blockCount = together ? strips : 1;
    params.blockLen = rows;
    params.srcStride = together ? ld - rows : 0;
    params.dstStride = pitch - rows;
    for (uint32_t strip = 0; strip < strips; strip += together ? strips : 1) {
{%- if cube.operand_bits == 4 %}
        DataCopy(l1[strip * pitch * C0].template ReinterpretCast<T>(), gm[strip * ld * C0 / 2], params);
{%- else %}
        DataCopy(l1[strip * pitch * C0], gm[strip * ld * C0], params);
{%- endif %}
    }
}
{%- endif %}

// An empty k is multiplied as one step of zeros. The instruction has no 8-bit form.
template <typename T>
__aicore__ inline void ClearL1(const LocalTensor<T>& l1, uint32_t bytes)
{
    InitConstValueParams<half> params;
    params.repeatTimes = 1;
    params.blockNum = bytes / 32;
    params.dstGap = 0;
    params.initValue = static_cast<half>(0.0f);
    InitConstValue(l1.template ReinterpretCast<half>(), params);
}
{%- if text.calls("FillL1") %}

__aicore__ inline void FillL1(
    const LocalTensor<Element>& l1, uint32_t pitch, uint32_t rows, uint32_t columns, uint16_t bits)
{
    InitConstValueParams<uint16_t> params;
    params.repeatTimes = DivideUp(columns, C0);
    params.blockNum = rows;
    params.dstGap = pitch - rows;
    params.initValue = bits;
    InitConstValue(l1.ReinterpretCast<uint16_t>(), params);
}
{%- endif %}
{%- if text.calls("StoreScaled") %}

// The converting copy has no 64-bit form.
__aicore__ inline void CopyScalesToL1(const LocalTensor<int64_t>& l1, __gm__ int64_t* gm, uint32_t count)
{
    const GlobalTensor<int32_t> halves = Global(reinterpret_cast<__gm__ int32_t*>(gm));
    CopyRowsToL1(l1.ReinterpretCast<int32_t>(), 1, halves, 2 * count, 1, 2 * count);
}
{%- endif %}
