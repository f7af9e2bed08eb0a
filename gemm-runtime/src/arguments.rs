//! Matches what a caller passes with what a kernel takes. Arguments are matched by name, so their order is free, and
//! their types must agree exactly: nothing is converted or reinterpreted.

use gemm_dsl::internal::{Encoding, MAX_ARGUMENTS, Shape, Value};
use gemm_dsl::{Argument, ElementType, Kernel, KernelArgument, KernelSpec, LayoutKind, ListKind, Role};

use crate::{Buffer, Error, Geometry, GroupList, Result, TensorList};

/// What [`Stream::launch`](crate::Stream::launch) takes: a struct that derives [`Kernel`], or [`Arguments`].
pub trait LaunchArguments: sealed::Bind {}

impl<K: Kernel> LaunchArguments for K {}
impl LaunchArguments for Arguments<'_> {}

mod sealed {
    use super::{KernelSpec, Result, Value};

    pub trait Bind {
        /// Lends a value for each of the spec's arguments, in its order.
        fn bind<R>(&self, spec: &KernelSpec, visit: impl FnOnce(&[Value]) -> Result<R>) -> Result<R>;
    }
}

const UNSET: Value = Value { owner: None, address: 0, shape: Shape::Scalar(0.0) };

impl<K: Kernel> sealed::Bind for K {
    fn bind<R>(&self, spec: &KernelSpec, visit: impl FnOnce(&[Value]) -> Result<R>) -> Result<R> {
        let (fields, expected) = (const { &K::SPEC }.arguments(), spec.arguments());
        if fields == expected {
            return self.with_values(visit);
        }
        let position = |argument| fields.iter().position(|field| field == argument);
        if fields.len() != expected.len() || !expected.iter().all(|argument| position(argument).is_some()) {
            let (takes, given) = (signature(expected), signature(fields));
            return Err(Error::input(format!("the kernel {} takes ({takes}), but was given ({given})", spec.name())));
        }
        self.with_values(|values| {
            if values.len() != fields.len() {
                return Err(Error::input(format!("the kernel takes {} arguments, not {}", fields.len(), values.len())));
            }
            let mut ordered = [UNSET; MAX_ARGUMENTS];
            for (slot, index) in ordered.iter_mut().zip(expected.iter().filter_map(position)) {
                *slot = values[index];
            }
            visit(&ordered[..expected.len()])
        })
    }
}

/// Launch arguments bound by name, for a spec that is made at run time. The spec supplies each one's layout.
///
/// Mistakes are reported by the launch.
#[derive(Debug, Default)]
#[must_use]
pub struct Arguments<'a>(Vec<(&'a str, Given<'a>)>);

#[derive(Debug)]
enum Given<'a> {
    View(Argument, Value<'a>),
    Scalar(f32),
    /// The value is the whole buffer, as a vector.
    Buffer {
        whole: Value<'a>,
        element: ElementType,
        geometry: Option<Geometry>,
        mutable: bool,
    },
    Groups {
        value: Value<'a>,
        element: ElementType,
        kind: ListKind,
    },
    List {
        value: Value<'a>,
        element: Option<ElementType>,
        layout: LayoutKind,
        mutable: bool,
    },
}

impl<'a> Arguments<'a> {
    /// No arguments yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Binds a typed view or scalar, such as `x.matrix::<RowMajor>(m, k)?`.
    pub fn set<A: KernelArgument<'a>>(self, name: &'a str, argument: A) -> Self {
        self.with(name, Given::View(A::ARGUMENT, argument.value()))
    }

    /// Binds a scalar, which is rounded to the type that the spec gives it.
    pub fn scalar(self, name: &'a str, value: f32) -> Self {
        self.with(name, Given::Scalar(value))
    }

    /// Binds `a`, a weight or a per-element input.
    pub fn matrix<T>(self, name: &'a str, buffer: &'a Buffer<T>, geometry: impl Into<Geometry>) -> Self {
        self.buffer(name, buffer, Some(geometry.into()), false)
    }

    /// Binds `c`, or a further output with a value for each element.
    pub fn matrix_mut<T>(self, name: &'a str, buffer: &'a mut Buffer<T>, geometry: impl Into<Geometry>) -> Self {
        self.buffer(name, buffer, Some(geometry.into()), true)
    }

    /// Binds a whole buffer as an input per row, column, depth or group, or as a group list that the host has not seen.
    pub fn vector<T>(self, name: &'a str, buffer: &'a Buffer<T>) -> Self {
        self.buffer(name, buffer, None, false)
    }

    /// Binds a whole buffer as an output with a value for each row.
    pub fn vector_mut<T>(self, name: &'a str, buffer: &'a mut Buffer<T>) -> Self {
        self.buffer(name, buffer, None, true)
    }

    /// Binds a checked group list.
    pub fn groups<T, F>(self, name: &'a str, list: &'a GroupList<T, F>) -> Self {
        self.with(name, Given::Groups { value: list.value(), element: list.buffer.element(), kind: list.kind })
    }

    /// Binds a list of tensors as `a` or `b`.
    pub fn list<T, L>(self, name: &'a str, list: &'a TensorList<T, L>) -> Self {
        self.tensor_list(name, list, false)
    }

    /// Binds a list of tensors as `c`.
    pub fn list_mut<T, L>(self, name: &'a str, list: &'a mut TensorList<T, L>) -> Self {
        self.tensor_list(name, list, true)
    }

    fn buffer<T>(self, name: &'a str, buffer: &'a Buffer<T>, geometry: Option<Geometry>, mutable: bool) -> Self {
        self.with(name, Given::Buffer { whole: buffer.vector_value(), element: buffer.element(), geometry, mutable })
    }

    fn tensor_list<T, L>(self, name: &'a str, list: &'a TensorList<T, L>, mutable: bool) -> Self {
        self.with(name, Given::List { value: list.value(), element: list.element(), layout: list.layout, mutable })
    }

    fn with(mut self, name: &'a str, given: Given<'a>) -> Self {
        self.0.push((name, given));
        self
    }
}

impl sealed::Bind for Arguments<'_> {
    fn bind<R>(&self, spec: &KernelSpec, visit: impl FnOnce(&[Value]) -> Result<R>) -> Result<R> {
        let expected = spec.arguments();
        let refuse = |problem: String| {
            Error::input(format!("{problem}; the kernel {} takes ({})", spec.name(), signature(expected)))
        };
        if let Some((name, _)) = self.0.iter().find(|(name, _)| spec.argument(name).is_none()) {
            return Err(refuse(format!("there is no argument {name:?}")));
        }
        let mut values = [UNSET; MAX_ARGUMENTS];
        for (value, argument) in values.iter_mut().zip(expected) {
            let name = argument.name();
            let mut bound = self.0.iter().filter(|(given, _)| *given == name);
            let (_, given) = bound.next().ok_or_else(|| refuse(format!("{name} is missing")))?;
            if bound.next().is_some() {
                return Err(refuse(format!("{name} is given twice")));
            }
            let fitted = given.fit(argument).map_err(|error| error.context(name))?;
            *value = fitted.ok_or_else(|| refuse(format!("{name} is given as {}", given.describe())))?;
        }
        visit(&values[..expected.len()])
    }
}

impl<'a> Given<'a> {
    /// The value for `argument`, or `None` if this is not of its type.
    fn fit(&self, argument: &Argument) -> Result<Option<Value<'a>>> {
        let (role, written) = (argument.role(), argument.is_written());
        Ok(match *self {
            Self::View(given, value) => (given.with_name(argument.name()) == *argument).then_some(value),
            Self::Scalar(number) => {
                let number = rounded_scalar(argument.element(), number).filter(|_| role == Role::Scalar);
                number.map(|number| Value { shape: Shape::Scalar(number), ..UNSET })
            }
            Self::Buffer { element, mutable, .. } if element != argument.element() || mutable != written => None,
            Self::Buffer { whole, element, geometry, .. } => match (geometry, role, whole.shape) {
                (Some(geometry), ..) if argument.is_matrix() && !argument.is_list() => {
                    Some(geometry.select(whole, element, argument.layout())?)
                }
                (None, ..) if argument.is_vector() => Some(whole),
                (None, Role::Groups(..), Shape::Vector(len)) => {
                    Some(Value { shape: Shape::Groups { len, sizes: None }, ..whole })
                }
                _ => None,
            },
            Self::Groups { value, element, kind } => (matches!(role, Role::Groups(_, form) if form == kind)
                && element == argument.element())
            .then_some(value),
            Self::List { value, element, layout, mutable } => {
                let same_type = element.is_none_or(|element| element == argument.element());
                (argument.is_list() && same_type && layout == argument.layout() && mutable == written).then_some(value)
            }
        })
    }

    fn describe(&self) -> String {
        let access = |mutable: &bool| if *mutable { "writable" } else { "read-only" };
        match self {
            Self::View(given, _) => given.to_string().trim_start_matches(": ").to_owned(),
            Self::Scalar(_) => "a scalar".into(),
            Self::Buffer { element, geometry, mutable, .. } => {
                format!("a {} {element} {}", access(mutable), if geometry.is_some() { "matrix" } else { "vector" })
            }
            Self::Groups { element, kind, .. } => format!("a group list of {element} in the form {kind:?}"),
            Self::List { element, layout, mutable, .. } => {
                format!("a {} list of {layout} {} tensors", access(mutable), element.map_or("no", ElementType::name))
            }
        }
    }
}

/// What a scalar of this type holds of `number`, if there are such scalars.
pub fn rounded_scalar(element: ElementType, number: f32) -> Option<f32> {
    match element.format().encoding {
        Encoding::F16 => Some(gemm_dsl::f16::from_f32(number).to_f32()),
        Encoding::Bf16 => Some(gemm_dsl::bf16::from_f32(number).to_f32()),
        Encoding::F32 => Some(number),
        Encoding::I8
        | Encoding::I32
        | Encoding::I64
        | Encoding::I4
        | Encoding::F8E4M3
        | Encoding::F8E5M2
        | Encoding::F4E2M1
        | Encoding::E8M0 => None,
    }
}

fn signature(arguments: &[Argument]) -> String {
    arguments.iter().map(Argument::to_string).collect::<Vec<_>>().join(", ")
}
