
// Describes rows that lie `ld` elements apart in GM and `width` apart in UB. The GM gap has 32 bits, so rows that lie
// further apart go one at a time.
template <typename T, bool TO_GM>
__aicore__ inline DataCopyExtParams RowCopy(uint32_t width, uint64_t ld, uint32_t rows, uint32_t columns)
{
    const bool together = rows > 1 && ld * sizeof(T) <= 0xffffffff;
    const uint32_t gmGap = together ? (ld - columns) * sizeof(T) : 0;
    const uint32_t ubGap = together ? (width - columns) * sizeof(T) / 32 : 0;
    DataCopyExtParams params;
    params.blockCount = together ? rows : 1;
    params.blockLen = columns * sizeof(T);
    params.srcStride = TO_GM ? ubGap : gmGap;
    params.dstStride = TO_GM ? gmGap : ubGap;
    params.rsv = 0;
    return params;
}

template <typename T>
__aicore__ inline void ReadRows(
    const LocalTensor<T>& ub, uint32_t width, __gm__ T* gm, uint64_t ld, uint32_t rows, uint32_t columns)
{
    const DataCopyExtParams params = RowCopy<T, false>(width, ld, rows, columns);
    DataCopyPadExtParams<T> padding;
    padding.isPad = false;
    padding.leftPadding = 0;
    padding.rightPadding = 0;
    for (uint32_t row = 0; row < rows; row += params.blockCount) {
        DataCopyPad(ub[row * width], Global(gm + row * ld), params, padding);
    }
}

template <typename T>
__aicore__ inline void WriteRows(
    __gm__ T* gm, uint64_t ld, const LocalTensor<T>& ub, uint32_t width, uint32_t rows, uint32_t columns)
{
    const DataCopyExtParams params = RowCopy<T, true>(width, ld, rows, columns);
    for (uint32_t row = 0; row < rows; row += params.blockCount) {
        DataCopyPad(Global(gm + row * ld), ub[row * width], params);
    }
}
{%- if text.calls("ReadNibbles") %}

// Rows of nibbles start on a byte, and are copied as bytes.
__aicore__ inline void ReadNibbles(
    const LocalTensor<int4b_t>& ub, uint32_t width, __gm__ int4b_t* gm, uint64_t ld, uint32_t rows, uint32_t columns)
{
    ReadRows(ub.ReinterpretCast<int8_t>(), width / 2, reinterpret_cast<__gm__ int8_t*>(gm), ld / 2, rows,
        DivideUp(columns, 2));
}
{%- endif %}
{%- if text.calls("WriteNibbles") %}

__aicore__ inline void WriteNibbles(
    __gm__ int4b_t* gm, uint64_t ld, const LocalTensor<int4b_t>& ub, uint32_t width, uint32_t rows, uint32_t columns)
{
    WriteRows(reinterpret_cast<__gm__ int8_t*>(gm), ld / 2, ub.ReinterpretCast<int8_t>(), width / 2, rows,
        DivideUp(columns, 2));
}
{%- endif %}
{%- for operation in ["Sub", "Mul", "Div", "MulAddDst"] %}
{%- if text.calls(&format!("{}Part", operation)) %}

// Works on part of a matrix. The rows of `y` lie `yPitch` apart, and each may be one block that stands for a whole row.
template <bool ONE_BLOCK, typename T>
__aicore__ inline void {{ operation }}Part(const LocalTensor<T>& result, const LocalTensor<T>& x, uint32_t pitch,
    const LocalTensor<T>& y, uint32_t yPitch, uint32_t rows, uint32_t columns)
{
    constexpr uint32_t BLOCK = 32 / sizeof(T);
    const BinaryRepeatParams params(1, 1, ONE_BLOCK ? 0 : 1, pitch / BLOCK, pitch / BLOCK, yPitch / BLOCK);
    for (uint32_t done = 0; done < columns; done += 8 * BLOCK) {
        const uint64_t mask = columns - done < 8 * BLOCK ? columns - done : 8 * BLOCK;
        {{ operation }}(result[done], x[done], y[ONE_BLOCK ? 0 : done], mask, rows, params);
    }
}
{%- endif %}
{%- endfor %}
{%- if text.calls("AddDownRows") %}

// Repeats may accumulate into their second source.
__aicore__ inline void AddDownRows(
    const LocalTensor<float>& total, const LocalTensor<float>& values, uint32_t rows, uint32_t width)
{
    for (uint32_t done = 0; done < width; done += LANES) {
        Add(total[done], values[done], total[done], LANES, rows, BinaryRepeatParams(1, 1, 1, 0, width / 8, 0));
    }
}
{%- endif %}
{%- include "shared/decoders.cpp" %}
{%- if text.calls("sweep.At") %}

// A value fills the chunk, or is one row for all rows, or is a 32-byte block for each row, or one such for all.
enum Spread { FULL, ONE_ROW, ONE_COLUMN, ONE_VALUE };

// Covers a chunk with instructions that repeat down the rows or along one row, whichever takes fewer.
struct Sweep {
    uint32_t width, line, lines, repeats;
    bool alongRows;

    __aicore__ inline Sweep(uint32_t rows, uint32_t columns) : width(columns), line(0)
    {
        alongRows = rows * LANES < width;
        lines = alongRows ? rows : width / LANES;
        repeats = alongRows ? width / LANES : rows;
    }

    // The elements from one vector to the next in a row, or to the one below it.
    __aicore__ inline uint32_t Step(Spread spread, bool inRow) const
    {
        if (inRow) {
            return spread == FULL || spread == ONE_ROW ? LANES : 0;
        }
        return spread == FULL ? width : spread == ONE_COLUMN ? 8 : 0;
    }

    __aicore__ inline uint32_t At(Spread spread) const { return line * Step(spread, !alongRows); }

    __aicore__ inline BinaryRepeatParams Strides(Spread x, Spread y) const
    {
        BinaryRepeatParams params;
        params.dstBlkStride = 1;
        params.src0BlkStride = Step(x, true) / LANES;
        params.src1BlkStride = Step(y, true) / LANES;
        params.dstRepStride = Step(FULL, alongRows) / 8;
        params.src0RepStride = Step(x, alongRows) / 8;
        params.src1RepStride = Step(y, alongRows) / 8;
        return params;
    }
};
{%- endif %}
{%- for fold in ["Add", "Max"] %}
{%- if text.calls(&format!("{}IntoLanes", fold)) %}

// Folds each row into one vector of `lanes`. Column j goes to lane j % LANES, in order, however the row is cut.
__aicore__ inline void {{ fold }}IntoLanes(
    const LocalTensor<float>& lanes, const LocalTensor<float>& values, uint32_t width, uint32_t rows, uint32_t columns)
{
    // Repeats along a row may accumulate into their second source.
    const bool alongRows = rows * LANES < width;
    const uint32_t stride = alongRows ? 0 : 8;
    const BinaryRepeatParams params(1, 1, 1, stride, alongRows ? 8 : width / 8, stride);
    for (uint32_t done = 0; done < columns;) {
{%- if needs_barriers %}
        if (done > 0) {
            PipeBarrier<PIPE_V>();
        }
{%- endif %}
        const uint64_t mask = columns - done < LANES ? columns - done : LANES;
        const uint32_t vectors = alongRows ? (columns - done) / mask : 1;
        for (uint32_t row = 0; row < (alongRows ? rows : 1); ++row) {
            const LocalTensor<float> own = lanes[row * LANES];
            {{ fold }}(own, values[row * width + done], own, mask, alongRows ? vectors : rows, params);
        }
        done += vectors * mask;
    }
}
{%- endif %}
{%- endfor %}
{%- if text.calls("Choose") %}

// Select passes its operands through a register and UB's last 8 KiB, so nothing may run beside it.
template <typename Otherwise>
__aicore__ inline void Choose(const LocalTensor<float>& result, const LocalTensor<uint8_t>& bits,
    const LocalTensor<float>& picked, const Otherwise& otherwise, SELMODE mode, uint32_t count)
{
    PipeBarrier<PIPE_V>(); // CANN may have its own.
    Select(result, bits, picked, otherwise, mode, count);
    PipeBarrier<PIPE_V>(); // CANN may have its own.
}
{%- endif %}
{%- if text.calls("TakeAlternate") %}

// Packs `count` elements: the even ones of `pairs`, or the odd ones.
__aicore__ inline void TakeAlternate(
    const LocalTensor<float>& result, const LocalTensor<float>& pairs, bool odd, uint32_t count)
{
    GatherMaskParams params;
    params.src0BlockStride = 1;
    params.repeatTimes = 2 * count / LANES;
    params.src0RepeatStride = 8;
    params.src1RepeatStride = 0;
    uint64_t taken = 0;
    GatherMask(result, pairs, static_cast<uint8_t>(odd ? 2 : 1), false, 0, params, taken);
}
{%- endif %}

