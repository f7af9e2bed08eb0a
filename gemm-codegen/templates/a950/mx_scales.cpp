

// Two MX scales cover 64 of k, and move as one half. L1 has room for so many `pairs` of each lane.
__aicore__ inline LoadData2DMxParams ScalesLoad(uint32_t pairs, uint32_t lanes, uint32_t k)
{
    LoadData2DMxParams params;
    params.xStartPosition = 0;
    params.yStartPosition = 0;
    params.xStep = lanes / 16;
    params.yStep = k / 64;
    params.srcStride = pairs;
    params.dstStride = k / 64;
    return params;
}
{%- if text.calls("CopyPairsToL1") %}

// GM has a row for each pair, and those lie `ld` scales apart.
__aicore__ inline void CopyPairsToL1(
    const LocalTensor<uint8_t>& l1, uint32_t pairs, __gm__ uint8_t* gm, uint64_t ld, uint32_t lanes, uint32_t k)
{
    const GlobalTensor<half> source = Global(reinterpret_cast<__gm__ half*>(gm));
    CopyRowsToL1(l1.ReinterpretCast<half>(), pairs, source, ld / 2, DivideUp(k, 64), lanes);
}
{%- endif %}
{%- if text.calls("TransposePairsToL1") %}

// GM has a row for each lane, and those lie `ld` scales apart.
__aicore__ inline void TransposePairsToL1(
    const LocalTensor<uint8_t>& l1, uint32_t pairs, __gm__ uint8_t* gm, uint64_t ld, uint32_t lanes, uint32_t k)
{
    Dn2NzParams params;
    params.dnNum = 1;
    params.nValue = DivideUp(k, 64);
    params.dValue = lanes;
    params.srcDnMatrixStride = 0;
    params.srcDValue = ld / 2;
    params.dstNzC0Stride = pairs;
    params.dstNzNStride = 1;
    params.dstNzMatrixStride = 0;
    DataCopy(l1.ReinterpretCast<half>(), Global(reinterpret_cast<__gm__ half*>(gm)), params);
}
{%- endif %}
{%- if text.calls("PutUnitScales") %}

// The code 127 stands for 1.
__aicore__ inline void PutUnitScales(const LocalTensor<uint8_t>& l1, uint32_t pairs, uint32_t lanes)
{
    InitConstValueParams<uint16_t> params;
    params.repeatTimes = 1;
    params.blockNum = DivideUp(lanes, 16) * pairs;
    params.dstGap = 0;
    params.initValue = 0x7f7f;
    InitConstValue(l1.ReinterpretCast<uint16_t>(), params);
}
{%- endif %}
