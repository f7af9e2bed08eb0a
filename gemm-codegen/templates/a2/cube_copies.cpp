
// Copies rows from GM into L1 as strips of C0 columns, `pitch` rows apart.
template <typename T>
__aicore__ inline void CopyRowsToL1(
    const LocalTensor<T>& l1, uint32_t pitch, const GlobalTensor<T>& gm, uint64_t ld, uint32_t rows, uint32_t columns)
{
    constexpr uint32_t LINE = 32 / sizeof(T);
{%- if few_rows %}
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
{%- if operand_bits == 4 %}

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
{%- if operand_bits == 4 %}
        DataCopy(l1[strip * pitch * C0].template ReinterpretCast<T>(), gm[strip * ld * C0 / 2], params);
{%- else %}
        DataCopy(l1[strip * pitch * C0], gm[strip * ld * C0], params);
{%- endif %}
    }
}
{%- endif %}

// An empty k is multiplied as one step of zeros. The instruction has no 8-bit form.
__aicore__ inline void ClearL1(const LocalTensor<Element>& l1, uint32_t bytes)
{
    InitConstValueParams<half> params;
    params.repeatTimes = 1;
    params.blockNum = bytes / 32;
    params.dstGap = 0;
    params.initValue = static_cast<half>(0.0f);
    InitConstValue(l1.ReinterpretCast<half>(), params);
}
{%- if text.calls("LoadL0A") || text.calls("LoadL0B") || operand_bits == 16 %}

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
{%- if operand_bits == 32 && (text.calls("TransposeToL0A") || text.calls("TransposeToL0B")) %}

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
{%- if operand_bits == 32 %}
    LoadWindow(l0, l1, pitch, k, m, true);
{%- else if operand_bits == 16 %}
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
{%- if operand_bits == 32 %}
    // The path to L0B always transposes.
    LoadWindow(l0, l1, pitch, k, n, false);
{%- else if operand_bits == 16 %}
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
{%- if text.calls("PutOnesInL1") %}

__aicore__ inline void PutOnesInL1(const LocalTensor<Element>& l1, uint32_t pitch, uint32_t rows, uint32_t columns)
{
    InitConstValueParams<uint16_t> params;
    params.repeatTimes = DivideUp(columns, C0);
    params.blockNum = rows;
    params.dstGap = pitch - rows;
    params.initValue = {% if operand_bits == 4 %}0x1111{% else %}0x0101{% endif %};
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

// Writes `rows` x `columns` of an accumulator that Mmad filled with `paddedRows` rows, each column times its scale.
__aicore__ inline void StoreScaled(const LocalTensor<int64_t>& scales, __gm__ half* gm, uint64_t ld,
    const LocalTensor<Accumulator>& l0c, uint32_t paddedRows, uint32_t rows, uint32_t columns)
{
    FixpipeParamsV220 params;
    params.mSize = rows;
    params.nSize = columns;
    params.srcStride = paddedRows;
    params.dstStride = ld;
    params.quantPre = QuantMode_t::VDEQF16;
    params.reluEn = false;
    params.unitFlag = 0;
    Fixpipe<half, Accumulator, CFG_ROW_MAJOR>(Global(gm), l0c, scales.ReinterpretCast<uint64_t>(), params);
}
{%- else %}

// Writes `rows` x `columns` of an accumulator that Mmad filled with `paddedRows` rows.
template <QuantMode_t CONVERSION, bool RELU, typename T>
__aicore__ inline void StoreAccumulator(__gm__ T* gm, uint64_t ld, const LocalTensor<Accumulator>& l0c,
    uint32_t paddedRows, uint32_t rows, uint32_t columns)
{
    FixpipeParamsV220 params;
    params.mSize = rows;
    params.nSize = columns;
    params.srcStride = paddedRows;
    params.dstStride = ld;
    params.quantPre = CONVERSION;
    params.reluEn = RELU;
    params.unitFlag = {% if unit_flag %}3{% else %}0{% endif %};
    Fixpipe<T, Accumulator, CFG_ROW_MAJOR>(Global(gm), l0c, params);
}
{%- endif %}

