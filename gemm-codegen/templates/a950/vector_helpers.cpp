{%- if text.calls("ReadPairs") %}

// Reads rows of bytes. One of odd length gets a zero at its end.
__aicore__ inline void ReadPairs(
    const LocalTensor<uint8_t>& ub, uint32_t width, __gm__ uint8_t* gm, uint64_t ld, uint32_t rows, uint32_t columns)
{
    const DataCopyExtParams params = RowCopy<uint8_t, false>(width, ld, rows, columns);
    const DataCopyPadExtParams<uint8_t> padding(true, 0, columns % 2, 0);
    for (uint32_t row = 0; row < rows; row += params.blockCount) {
        DataCopyPad(ub[row * width], Global(gm + row * ld), params, padding);
    }
}
{%- endif %}
{%- if text.calls("PairBytes") %}

__aicore__ inline void PairBytes(const LocalTensor<uint8_t>& result, const LocalTensor<uint8_t>& first,
    const LocalTensor<uint8_t>& second, const LocalTensor<uint8_t>& spare, uint32_t count)
{
    const LocalTensor<uint16_t> pairs = result.ReinterpretCast<uint16_t>(), high = spare.ReinterpretCast<uint16_t>();
    Cast(pairs, first, RoundMode::CAST_NONE, count);
    Cast(high, second, RoundMode::CAST_NONE, count);
    ShiftLeft(high, high, static_cast<uint16_t>(8), count);
    Or(pairs, pairs, high, count);
}
{%- endif %}
{%- if text.calls("GatherRows") %}

// Both sets of rows start on blocks of 32 bytes.
template <typename T>
__aicore__ inline void GatherRows(const LocalTensor<T>& target, uint32_t width, const LocalTensor<T>& source,
    uint32_t pitch, uint32_t rows, uint32_t columns)
{
    constexpr uint32_t BLOCK = 32 / sizeof(T);
    const uint32_t blocks = DivideUp(columns, BLOCK);
    DataCopy(target, source, DataCopyParams(rows, blocks, pitch / BLOCK - blocks, width / BLOCK - blocks));
}
{%- endif %}
{%- if text.calls("CutIntoStrips") %}

// Lays rows out as L1 holds them: in strips of C0 columns, `pitch` rows apart.
__aicore__ inline void CutIntoStrips(const LocalTensor<Element>& strips, uint32_t pitch,
    const LocalTensor<Element>& source, uint32_t width, uint32_t rows, uint32_t columns)
{
    const LocalTensor<uint16_t> to = strips.ReinterpretCast<uint16_t>(), from = source.ReinterpretCast<uint16_t>();
    const uint32_t count = DivideUp(columns, C0);
    const CopyRepeatParams params(pitch, 1, 1, width / C0);
    for (uint32_t strip = 0; strip < count; strip += 8) {
        Copy(to[strip * pitch * 16], from[strip * 16], 16 * MinOf(count - strip, 8), rows, params);
    }
}
{%- endif %}
{%- if text.calls("PushStrips") %}

__aicore__ inline void PushStrips(const LocalTensor<Element>& l1, uint32_t l1Pitch, const LocalTensor<Element>& strips,
    uint32_t pitch, uint32_t rows, uint32_t columns)
{
    DataCopy(l1, strips, DataCopyParams(DivideUp(columns, C0), rows, pitch - rows, l1Pitch - rows));
}
{%- endif %}
{%- if text.calls("ClearColumns") %}

// `end` is a multiple of 64.
template <typename T>
__aicore__ inline void ClearColumns(
    const LocalTensor<T>& values, uint32_t width, uint32_t rows, uint32_t first, uint32_t end)
{
    for (uint32_t done = first / 64 * 64; done < end; done += 64) {
        uint64_t mask[2] = {done < first ? ~0ull << (first - done) : ~0ull, 0};
        for (uint32_t row = 0; row < rows; ++row) {
            Duplicate(values[row * width + done], static_cast<T>(0.0f), mask, 1, 1, 8);
        }
    }
}
{%- endif %}
{%- if text.calls("RoundToE2M1") %}

// The only cast to e2m1 is from bf16, which would round twice. Adding 1.5 * 2^22 times a value's power of two, at
// least 1, leaves it one bit after the point.
__aicore__ inline void RoundToE2M1(
    const LocalTensor<float>& result, const LocalTensor<float>& values, const LocalTensor<float>& spare, uint32_t count)
{
    const LocalTensor<int32_t> bits = spare.ReinterpretCast<int32_t>();
    Abs(spare, values, count);
    Maxs(spare, spare, 1.0f, count);
    ShiftRight(bits, bits, 23, count);
    ShiftLeft(bits, bits, 23, count);
    Muls(spare, spare, 6291456.0f, count);
    Add(result, values, spare, count);
    Sub(result, result, spare, count);
}
{%- endif %}
{%- if text.calls("BlockPeaks") %}

// The largest of each SIZE values. Repeats run down the rows or along one, whichever takes fewer instructions.
template <uint32_t SIZE>
__aicore__ inline void BlockPeaks(
    const LocalTensor<float>& peaks, uint32_t pitch, const LocalTensor<float>& values, uint32_t width, uint32_t rows)
{
    constexpr int32_t MASK = SIZE < LANES ? SIZE : LANES;
    constexpr ReduceOrder ORDER = ReduceOrder::ORDER_ONLY_VALUE;
    const uint32_t across = width / SIZE;
    if constexpr (SIZE > LANES) {
        Max(values, values, values[LANES], LANES, rows * across, BinaryRepeatParams(1, 1, 1, 16, 16, 16));
    }
    if (across <= rows) {
        for (uint32_t block = 0; block < across; ++block) {
            WholeReduceMax(peaks[block], values[block * SIZE], MASK, rows, pitch, 1, width / 8, ORDER);
        }
        return;
    }
    for (uint32_t row = 0; row < rows; ++row) {
        WholeReduceMax(peaks[row * pitch], values[row * width], MASK, across, 1, 1, SIZE / 8, ORDER);
    }
}
{%- endif %}
{%- if text.calls("ScaleCodes") %}

// Turns each peak into its e8m0 code: its exponent less `headroom`, at least 0, and 255 if it is not finite.
__aicore__ inline void PeaksToCodes(
    const LocalTensor<int32_t>& bits, const LocalTensor<int32_t>& spare, int32_t headroom, uint32_t count)
{
    ShiftRight(bits, bits, 23, count);
    Adds(spare, bits, -254, count);
    Muls(spare, spare, 255, count);
    Adds(bits, bits, -headroom, count);
    Max(bits, bits, spare, count);
    Maxs(bits, bits, 0, count);
}

__aicore__ inline void ScaleCodes(const LocalTensor<uint8_t>& codes, const LocalTensor<float>& peaks,
    const LocalTensor<float>& spare, int32_t headroom, uint32_t count)
{
    const LocalTensor<int32_t> bits = peaks.ReinterpretCast<int32_t>();
    PeaksToCodes(bits, spare.ReinterpretCast<int32_t>(), headroom, count);
    Cast(codes, bits, RoundMode::CAST_NONE, count);
}

// The inverse of 2^(code - 127) has the exponent 254 - code.
__aicore__ inline void InverseScales(const LocalTensor<float>& inverses, const LocalTensor<float>& peaks,
    const LocalTensor<float>& spare, int32_t headroom, uint32_t count)
{
    const LocalTensor<int32_t> bits = peaks.ReinterpretCast<int32_t>();
    PeaksToCodes(bits, spare.ReinterpretCast<int32_t>(), headroom, count);
    Adds(bits, bits, -254, count);
    Muls(inverses.ReinterpretCast<int32_t>(), bits, -(1 << 23), count);
}
{%- endif %}
