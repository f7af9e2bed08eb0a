// Type traits, Ascend C's own and those of its `Std`. The standard headers would double the time of a build.
#pragma once

namespace AscendC {

template <bool truth> struct BoolInst {
    using Type = BoolInst;
    static constexpr bool value = truth;
};
using TrueType = BoolInst<true>;
using FalseType = BoolInst<false>;

template <bool condition, class Then, class Else> struct Conditional { using type = Then; };
template <class Then, class Else> struct Conditional<false, Then, Else> { using type = Else; };

template <class T> using PrimT = T;
template <class T> struct SizeOfBits { static constexpr uint32_t value = sim::isPacked<T> ? 4 : 8 * sizeof(T); };

template <class...> struct Tuple {};
template <class T, class... Listed> constexpr bool SupportType() { return (IsSameType<T, Listed>::value || ...); }
template <auto value, auto... listed> constexpr bool SupportEnum() { return ((value == listed) || ...); }
template <class T, int... sizes> constexpr bool SupportBytes() { return ((sizeof(T) == sizes) || ...); }

namespace Std {

template <class T, T constant> struct integral_constant {
    using value_type = T;
    using type = integral_constant;
    static constexpr T value = constant;
    constexpr operator T() const { return constant; }
    constexpr T operator()() const { return constant; }
};
template <bool truth> using bool_constant = integral_constant<bool, truth>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <size_t constant> using Int = integral_constant<size_t, constant>;

template <bool condition, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool condition, class T = void> using enable_if_t = typename enable_if<condition, T>::type;
template <bool condition, class Then, class Else> using conditional = Conditional<condition, Then, Else>;
template <bool condition, class Then, class Else> using conditional_t = typename Conditional<condition, Then, Else>::type;

#define SIM_REMOVES(name, pattern)                                                                                    \
    template <class T> struct name { using type = T; };                                                               \
    template <class T> struct name<pattern> { using type = T; };                                                      \
    template <class T> using name##_t = typename name<T>::type;
SIM_REMOVES(remove_const, const T)
SIM_REMOVES(remove_volatile, volatile T)
SIM_REMOVES(remove_pointer, T*)
SIM_REMOVES(remove_reference, T&)
#undef SIM_REMOVES
template <class T> struct remove_reference<T&&> { using type = T; };
template <class T> using remove_cv = remove_const<remove_volatile_t<T>>;
template <class T> using remove_cv_t = typename remove_cv<T>::type;
template <class T> using remove_cvref = remove_cv<remove_reference_t<T>>;
template <class T> using remove_cvref_t = typename remove_cvref<T>::type;

template <class T> T&& declval();
template <class T> constexpr remove_reference_t<T>&& move(T&& value) { return static_cast<remove_reference_t<T>&&>(value); }
template <class T> constexpr T&& forward(remove_reference_t<T>& value) { return static_cast<T&&>(value); }

template <class A, class B> constexpr bool is_same_v = IsSameType<A, B>::value;
template <class A, class B> struct is_same : bool_constant<is_same_v<A, B>> {};
template <class T, class... Listed> constexpr bool is_one_of_v = (is_same_v<T, Listed> || ...);
template <class T, class... Listed> struct is_one_of : bool_constant<is_one_of_v<T, Listed...>> {};
template <class Base, class T> constexpr bool is_base_of_v = __is_base_of(Base, T);
template <class Base, class T> struct is_base_of : bool_constant<is_base_of_v<Base, T>> {};

#define SIM_TRAIT(name, ...)                                                                                          \
    template <class T> constexpr bool name##_v = __VA_ARGS__;                                                         \
    template <class T> struct name : bool_constant<name##_v<T>> {};
SIM_TRAIT(is_void, is_same_v<remove_cv_t<T>, void>)
SIM_TRAIT(is_const, !is_same_v<remove_const_t<T>, T>)
SIM_TRAIT(is_reference, !is_same_v<remove_reference_t<T>, T>)
SIM_TRAIT(is_pointer, !is_same_v<remove_pointer_t<remove_cv_t<T>>, remove_cv_t<T>>)
SIM_TRAIT(is_floating_point, is_one_of_v<remove_cv_t<T>, half, bfloat16_t, float, double, long double>)
SIM_TRAIT(is_integral, is_one_of_v<remove_cv_t<T>, bool, char, signed char, unsigned char, short, unsigned short, int,
                                   unsigned, long, unsigned long, long long, unsigned long long>)
#undef SIM_TRAIT

template <class A, class B> constexpr A min(A a, B b) { return b < a ? A(b) : a; }
template <class A, class B> constexpr A max(A a, B b) { return a < b ? A(b) : a; }
template <class T> constexpr T abs(T value) { return value < 0 ? T(-value) : value; }
template <class T> T sqrt(T value) { return T(__builtin_sqrt(value)); }
template <class A, class B> constexpr auto ceil_div(A a, B b) { return (a + b - 1) / b; }
template <class A, class B> constexpr auto ceil_division(A a, B b) { return ceil_div(a, b); }
template <class A, class B> constexpr auto ceil_align(A a, B b) { return ceil_div(a, b) * b; }

template <class... Items> struct tuple {};
template <class First, class... Rest> struct tuple<First, Rest...> {
    First simFirst{};
    tuple<Rest...> simRest;

    constexpr tuple() {}
    constexpr tuple(const First& first, const Rest&... rest) : simFirst(first), simRest{rest...} {}
};
template <class... Items> constexpr tuple<Items...> make_tuple(Items... items) { return {items...}; }
template <size_t index, class... Items> constexpr auto& get(tuple<Items...>& items) {
    if constexpr (index == 0) return items.simFirst;
    else return get<index - 1>(items.simRest);
}
template <size_t index, class... Items> constexpr auto& get(const tuple<Items...>& items) {
    if constexpr (index == 0) return items.simFirst;
    else return get<index - 1>(items.simRest);
}
template <class T> struct tuple_size;
template <class... Items> struct tuple_size<tuple<Items...>> : Int<sizeof...(Items)> {};
template <class T> constexpr size_t tuple_size_v = tuple_size<T>::value;
template <size_t index, class T> using tuple_element = remove_reference<decltype(get<index>(declval<T&>()))>;

} // namespace Std
} // namespace AscendC
