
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
{%- if text.calls("Broadcast") %}

// A value fills the chunk, or is one row for all rows, or is one 32-byte block for each row.
enum class Spread { FULL, ONE_ROW, ONE_COLUMN };

// Strides for an instruction that covers LANES columns of one row in each repeat.
__aicore__ inline BinaryRepeatParams Broadcast(Spread x, Spread y, uint32_t width)
{
    BinaryRepeatParams params;
    params.dstBlkStride = 1;
    params.src0BlkStride = x == Spread::ONE_COLUMN ? 0 : 1;
    params.src1BlkStride = y == Spread::ONE_COLUMN ? 0 : 1;
    params.dstRepStride = width / 8;
    params.src0RepStride = x == Spread::FULL ? width / 8 : x == Spread::ONE_COLUMN ? 1 : 0;
    params.src1RepStride = y == Spread::FULL ? width / 8 : y == Spread::ONE_COLUMN ? 1 : 0;
    return params;
}
{%- endif %}

