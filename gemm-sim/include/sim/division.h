// Part of the driver. An integer division by zero does not trap on the device, and its result is not documented. So the
// process splits in two, each half goes on with another result, and the kernel is wrong if their records ever differ.
#pragma once

namespace sim {

// Steps over the `div` or `idiv` at which a signal came, leaving `result` as both its quotient and its remainder.
// False if that is not where it came.
static bool skipDivision(void* signalContext, int64_t result) {
#ifdef __x86_64__
    greg_t* const registers = static_cast<ucontext_t*>(signalContext)->uc_mcontext.gregs;
    const uint8_t* code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
    code += *code == 0x66;
    const bool isWide = (*code & 0xf8) == 0x48;
    code += (*code & 0xf0) == 0x40;
    const bool isByte = code[0] == 0xf6;
    const int mode = code[1] >> 6, operation = code[1] >> 3 & 7, base = code[1] & 7;
    if ((!isByte && code[0] != 0xf7) || operation < 6) return false;
    const bool hasIndex = mode != 3 && base == 4;
    const bool isAbsolute = mode == 0 && (hasIndex ? (code[2] & 7) == 5 : base == 5);
    code += 2 + hasIndex + (mode == 1 ? 1 : mode == 2 || isAbsolute ? 4 : 0);
    registers[REG_RIP] = reinterpret_cast<greg_t>(code);
    registers[REG_RAX] = isWide ? result : uint32_t(result);
    if (!isByte) registers[REG_RDX] = registers[REG_RAX];
    return true;
#else
    return false;
#endif
}

} // namespace sim
