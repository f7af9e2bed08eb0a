{%- if text.calls("DecodeE4M3") || text.calls("DecodeE5M2") || text.calls("DecodeE2M1") %}

// Gives each code 16 bits, extends its sign over them, and moves it up by `shift`.
template <typename T>
__aicore__ inline void PlaceCodes(
    const LocalTensor<half>& result, const LocalTensor<T>& codes, uint32_t shift, uint32_t count)
{
    const LocalTensor<int16_t> bits = result.ReinterpretCast<int16_t>();
    Cast(result, codes, RoundMode::CAST_NONE, count);
    PipeBarrier<PIPE_V>();
    Cast(bits, result, RoundMode::CAST_RINT, count);
    PipeBarrier<PIPE_V>();
    Muls(bits, bits, static_cast<int16_t>(1 << shift), count);
}
{%- endif %}
{%- if text.calls("DecodeE4M3") || text.calls("DecodeE2M1") %}

// Makes halves of the codes' sign and of the `fields` below it. They are too small by the difference of the two biases.
template <typename T>
__aicore__ inline void PlaceFields(const LocalTensor<half>& result, const LocalTensor<T>& codes,
    const LocalTensor<half>& spare, uint32_t shift, uint16_t fields, uint32_t count)
{
    const LocalTensor<uint16_t> bits = result.ReinterpretCast<uint16_t>();
    const LocalTensor<uint16_t> kept = spare.ReinterpretCast<uint16_t>();
    Duplicate(kept, static_cast<uint16_t>(0x8000 | fields), 16);
    PlaceCodes(result, codes, shift, count);
    PipeBarrier<PIPE_V>();
    And(bits, bits, kept, static_cast<uint64_t>(128), DivideUp(count, 128), BinaryRepeatParams(1, 1, 0, 8, 8, 0));
    PipeBarrier<PIPE_V>();
}
{%- endif %}
{%- if text.calls("DecodeE4M3") %}

// The code of NaN reads as 480. It alone overflows in `spare`, and infinity times 0 is NaN.
__aicore__ inline void DecodeE4M3(
    const LocalTensor<half>& result, const LocalTensor<int8_t>& codes, const LocalTensor<half>& spare, uint32_t count)
{
    PlaceFields(result, codes, spare, 7, 0x3f80, count);
    Muls(result, result, static_cast<half>(256.0f), count);
    PipeBarrier<PIPE_V>();
    Muls(spare, result, static_cast<half>(144.0f), count);
    PipeBarrier<PIPE_V>();
    Axpy(result, spare, static_cast<half>(0.0f), count);
}
{%- endif %}
{%- if text.calls("DecodeE5M2") %}

__aicore__ inline void DecodeE5M2(
    const LocalTensor<half>& result, const LocalTensor<int8_t>& codes, const LocalTensor<half>&, uint32_t count)
{
    PlaceCodes(result, codes, 8, count);
}
{%- endif %}
{%- if text.calls("DecodeE2M1") %}

__aicore__ inline void DecodeE2M1(
    const LocalTensor<half>& result, const LocalTensor<int4b_t>& codes, const LocalTensor<half>& spare, uint32_t count)
{
    PlaceFields(result, codes, spare, 9, 0x0e00, count);
    Muls(result, result, static_cast<half>(16384.0f), count);
}
{%- endif %}
{%- if text.calls("DecodeE8M0") %}

// A code is the exponent of an f32. The least stands for a subnormal, and the greatest for NaN.
__aicore__ inline void DecodeE8M0(
    const LocalTensor<float>& result, const LocalTensor<uint8_t>& codes, const LocalTensor<half>& spare, uint32_t count)
{
    const LocalTensor<int32_t> bits = result.ReinterpretCast<int32_t>();
    Cast(spare, codes, RoundMode::CAST_NONE, count);
    {{- barrier }}
    Cast(bits, spare, RoundMode::CAST_RINT, count);
    {{- barrier }}
    Muls(bits, bits, 1 << 23, count);
    {{- barrier }}
    Maxs(bits, bits, 1 << 22, count);
    {{- barrier }}
    Axpy(result, result, 0.0f, count);
}
{%- endif %}
