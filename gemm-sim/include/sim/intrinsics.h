// The compiler's own functions that kernels call beside Ascend C's.
#pragma once

inline void set_flag(pipe_t from, pipe_t to, int32_t id, SIM_HERE) { sim::record(sim::Op::SetFlag, at, {from * 8 + to, id}); }
inline void wait_flag(pipe_t from, pipe_t to, int32_t id, SIM_HERE) { sim::record(sim::Op::WaitFlag, at, {from * 8 + to, id}); }
inline void pipe_barrier(pipe_t pipe, SIM_HERE) { sim::record(sim::Op::Barrier, at, {pipe}); }
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t config, SIM_HERE) {
    sim::record(sim::Op::CrossSet, at, {int64_t(config >> 4 & 3), pipe, int64_t(config >> 8 & 15), false});
}
#if !SIM_950
inline void wait_flag_dev(uint16_t flagId, SIM_HERE) { AscendC::CrossCoreWaitFlag(flagId, at); }
#endif
inline void set_ffts_base_addr(uint64_t config, SIM_HERE) { AscendC::SetSyncBaseAddr(config, at); }
inline void set_atomic_none(SIM_HERE) { AscendC::SetAtomicNone(at); }
__aicore__ inline const int64_t &block_idx = sim::blockNumber, &block_num = sim::blockCount;
inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return sim::blockCount; }
inline int64_t get_subblockid() { return sim::subBlockIndex; }
inline int64_t get_subblockdim() { return sim::subBlockCount; }
inline void icache_preload(int64_t) {}

inline void set_mask_norm(SIM_HERE) { AscendC::SetMaskNorm(at); }
inline void set_mask_count(SIM_HERE) { AscendC::SetMaskCount(at); }
template <class = void> void set_vector_mask(uint64_t high, uint64_t low, SIM_HERE) { AscendC::SetVectorMask<uint8_t>(high, low, at); }
template <class = void> int64_t get_acc_val(SIM_HERE) { return sim::readRegister(sim::VectorRegister::Sum, at); }

// As the most general of templates, these give way to any other of their name.
template <class... Two, class = AscendC::Std::enable_if_t<sizeof...(Two) == 2>> constexpr auto min(Two... both) {
    return [](auto a, auto b) { return b < a ? b : a; }(both...);
}
template <class... Two, class = AscendC::Std::enable_if_t<sizeof...(Two) == 2>> constexpr auto max(Two... both) {
    return [](auto a, auto b) { return a < b ? b : a; }(both...);
}
template <class... One> inline float sqrt(One... value) { return __builtin_sqrtf(value...); }
template <class... One> constexpr auto abs(One... value) { return AscendC::Std::abs(value...); }
template <class T> inline void dcci(__gm__ T* address, uint64_t wholeCache, uint64_t = 0, SIM_HERE) {
    sim::invalidate(wholeCache, reinterpret_cast<int64_t>(address), at);
}
enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT };

#ifndef INFINITY
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#endif
