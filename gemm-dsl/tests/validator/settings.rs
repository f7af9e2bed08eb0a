//! The defaults and classes that the generator and the tuner read.

use gemm_dsl::internal::{Class, Settings};
use gemm_dsl::{KernelSpec, Operand, PolicyKind, Tile};

fn gemm(element: &str, sum: &str) -> KernelSpec {
    KernelSpec::from_toml(&format!("args = {{ a = '{element}', b = '{element}', c = '{sum}' }}")).unwrap()
}

#[test]
fn defaults_follow_from_other_settings() {
    let pipeline = |spec: KernelSpec| {
        let settings = spec.resolved();
        (settings.a_stages(), settings.b_stages(), settings.l0_stages(), settings.unit_flag())
    };
    let plain = gemm("f16", "f16");
    assert_eq!(pipeline(plain), (2, 2, 2, true));
    assert_eq!(pipeline(plain.with_stages(1)), (1, 1, 1, true));
    assert_eq!(pipeline(plain.with_stages(3).with_resident(Operand::B)), (3, 1, 2, true));
    assert_eq!(pipeline(plain.with_policy(PolicyKind::Small)), (1, 1, 2, false));
    assert_eq!(pipeline(plain.with_l0c_stages(2)), (2, 2, 2, false));
    assert_eq!(pipeline(gemm("i8", "i32")), (2, 2, 2, false));
    assert_eq!(plain.with_l1(Tile::new(64, 64, 128)).resolved().a_depth(), 128);
}

#[test]
fn a_class_is_replaced_as_a_whole() {
    let arithmetic = gemm("f32", "f32").with_hf32(true).with_batched(true);
    let in_order = arithmetic.with_stages(3).with_bypass_l2(true);
    let reordered = in_order.with_shuffle_k(true).with_split_k(2);
    assert_eq!(reordered.without(Class::Order), in_order);
    assert_eq!(reordered.scheduled_like(&Settings::NONE), arithmetic);
    assert_eq!(arithmetic.scheduled_like(reordered.with_hf32(false).settings()), reordered);

    assert!(!reordered.has_defaults(Class::Order));
    assert!(in_order.with_shuffle_k(false).with_split_k(1).has_defaults(Class::Order));
}

/// Unoptimised programs hold a copy for each call of a setter, so a larger spec could overflow a stack that sufficed.
#[test]
fn a_spec_stays_small() {
    assert!(size_of::<gemm_dsl::KernelSpec>() <= 5200, "{}", size_of::<gemm_dsl::KernelSpec>());
}
