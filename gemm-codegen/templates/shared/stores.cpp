{%- if text.calls("StoreScaled") %}

// Writes `rows` x `columns` of an accumulator that Mmad filled with `paddedRows` rows, each column times its scale.
template <QuantMode_t CONVERSION, typename T>
__aicore__ inline void StoreScaled(const LocalTensor<int64_t>& scales, __gm__ T* gm, uint64_t ld,
    const LocalTensor<Accumulator>& l0c, uint32_t paddedRows, uint32_t rows, uint32_t columns)
{
    {{ fixpipe_params }} params;
    params.mSize = rows;
    params.nSize = columns;
    params.srcStride = paddedRows;
    params.dstStride = ld;
    params.quantPre = CONVERSION;
    params.reluEn = false;
    params.unitFlag = {% if cube.unit_flag %}3{% else %}0{% endif %};
    Fixpipe<T, Accumulator, CFG_ROW_MAJOR>(Global(gm), l0c, scales.ReinterpretCast<uint64_t>(), params);
}
{%- endif %}
{%- if text.calls("StoreAccumulator") %}

// Writes `rows` x `columns` of an accumulator that Mmad filled with `paddedRows` rows.
template <QuantMode_t CONVERSION, bool RELU, typename T>
__aicore__ inline void StoreAccumulator(__gm__ T* gm, uint64_t ld, const LocalTensor<Accumulator>& l0c,
    uint32_t paddedRows, uint32_t rows, uint32_t columns)
{
    {{ fixpipe_params }} params;
    params.mSize = rows;
    params.nSize = columns;
    params.srcStride = paddedRows;
    params.dstStride = ld;
    params.quantPre = CONVERSION;
    params.reluEn = RELU;
    params.unitFlag = {% if cube.unit_flag %}3{% else %}0{% endif %};
    Fixpipe<T, Accumulator, CFG_ROW_MAJOR>(Global(gm), l0c, params);
}
{%- endif %}

