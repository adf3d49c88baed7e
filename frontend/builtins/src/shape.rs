//! The generic types of parameters and results, and how well an argument fits one.

use oclemu_ir::{
    AddressSpace, ImageKind, Opaque, Permission, Qualifiers, Scalar, Type, TypeId, Types,
};

use crate::Argument;
use crate::name::Spelling;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Void,
    /// The specification's `gentype`.
    Gen,
    /// One element of `gentype`.
    Element,
    /// As wide as `gentype`, with these elements.
    Of(Scalar),
    Fixed(Scalar, u8),
    /// `gentype` with integer elements of the same size.
    Signed,
    Unsigned,
    /// The result of a comparison: `int` for scalars, else `Signed`.
    Truth,
    /// `gentype` with elements twice as large.
    Doubled,
    /// The type in the function's name, as wide as `gentype`.
    Named,
    /// Four of the type in the function's name.
    Color,
    /// Any value of the size of `Named`.
    Bits,
    /// An integer of any type, which is not converted.
    AnyInteger,
    /// The mask of a shuffle, which has a width of its own, and the result.
    Mask,
    Shuffled,
    Atomic,
    Pointer(&'static Shape, &'static [AddressSpace], Qualifiers),
    /// The first argument's pointer type, in this space or its own.
    FirstPointer(Option<AddressSpace>),
    /// `gentype` is as wide as the image's coordinates.
    Image(&'static [ImageKind], &'static [Permission]),
    /// A pipe with this permission, or with either.
    Pipe(Option<Permission>),
    /// A pointer to a packet of the pipe that is the first argument.
    Packet,
    Sampler,
    Event,
    Opaque(Opaque),
    /// Any struct. The caller checks that it is a block.
    Block,
}

pub const INT: Shape = Shape::Fixed(Scalar::I32, 1);
pub const UINT: Shape = Shape::Fixed(Scalar::U32, 1);
pub const SIZE: Shape = Shape::Fixed(Scalar::U64, 1);
pub const BOOL: Shape = Shape::Fixed(Scalar::Bool, 1);

pub const PLAIN: Qualifiers = Qualifiers::NONE;
pub const CONST: Qualifiers = Qualifiers { is_const: true, ..PLAIN };
pub const VOLATILE: Qualifiers = Qualifiers { is_volatile: true, ..PLAIN };

pub const READABLE: &[AddressSpace] = {
    use AddressSpace::*;
    &[Global, Local, Private, Generic, Constant]
};
pub const WRITABLE: &[AddressSpace] = READABLE.split_at(4).0;

/// One overload of a form.
#[derive(Clone, Copy, Debug)]
pub struct Instance {
    pub ty: Scalar,
    pub width: u8,
    pub mask_width: u8,
    pub spelling: Spelling,
}

/// Clang's ranks of implicit conversion, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Exact,
    Promotion,
    Conversion,
    Splat,
    /// A pointer to another type, which C accepts with a warning.
    Incompatible,
}

pub const fn signed(ty: Scalar) -> Scalar {
    Scalar::integer(ty.bytes(), true)
}

impl Shape {
    /// The type in an overload, unless it depends on an argument.
    pub fn plain(self, instance: &Instance) -> Option<Type> {
        let Instance { ty, width, mask_width, spelling } = *instance;
        let (scalar, width) = match self {
            Self::Void => return Some(Type::Void),
            Self::Atomic => return Some(Type::Atomic(ty)),
            Self::Sampler => return Some(Type::Sampler),
            Self::Event => return Some(Type::Event),
            Self::Bits | Self::AnyInteger | Self::Image(..) | Self::Opaque(_) | Self::Block => {
                return None;
            }
            Self::Pointer(..) | Self::FirstPointer(_) | Self::Pipe(_) | Self::Packet => {
                return None;
            }
            Self::Gen => (ty, width),
            Self::Element => (ty, 1),
            Self::Of(scalar) => (scalar, width),
            Self::Fixed(scalar, width) => (scalar, width),
            Self::Truth if width == 1 => (Scalar::I32, 1),
            Self::Signed | Self::Truth => (signed(ty), width),
            Self::Unsigned => (ty.unsigned(), width),
            Self::Doubled => (Scalar::integer(2 * ty.bytes(), ty.is_signed()), width),
            Self::Named => (spelling.scalar?, width),
            Self::Color => (spelling.scalar?, 4),
            Self::Mask => (ty.unsigned(), mask_width),
            Self::Shuffled => (ty, mask_width),
        };
        Some(if width == 1 { Type::Scalar(scalar) } else { Type::Vector(scalar, width) })
    }

    /// The width of `gentype`, if an argument of type `given` settles it.
    pub fn width_from(self, types: &Types, given: TypeId) -> Option<u8> {
        match (self, types[given]) {
            (Self::Gen | Self::Of(_) | Self::Signed | Self::Unsigned, Type::Vector(_, width)) => {
                Some(width)
            }
            (Self::Pointer(shape, ..), Type::Pointer { to, .. }) => shape.width_from(types, to),
            (Self::Image(..), Type::Image(kind, _)) => Some(kind.coordinate_width()),
            _ => None,
        }
    }

    /// `None` if the argument does not convert.
    pub fn rank(self, instance: &Instance, types: &Types, argument: Argument) -> Option<Rank> {
        let given = types[argument.ty];
        match (self, given) {
            (
                Self::Opaque(Opaque::Queue | Opaque::Event) | Self::Pointer(Self::Opaque(_), ..),
                _,
            ) if argument.is_null => Some(Rank::Conversion),
            (Self::Opaque(wanted), _) => {
                (types.opaque(argument.ty) == Some(wanted)).then_some(Rank::Exact)
            }
            (Self::Pointer(&Self::Opaque(wanted), spaces, _), Type::Pointer { to, space, .. }) => {
                (types.opaque(to) == Some(wanted) && spaces.contains(&space)).then_some(Rank::Exact)
            }
            (Self::Block, Type::Record(_)) => Some(Rank::Exact),
            (Self::Pointer(shape, spaces, allowed), Type::Pointer { to, space, qualifiers })
                if spaces.contains(&space) || shape.goes_as_generic(space) =>
            {
                let drops_qualifier = qualifiers.is_const && !allowed.is_const
                    || qualifiers.is_volatile && !allowed.is_volatile;
                Some(match (shape.plain(instance)?, without_enum(types, to)) {
                    (wanted, given) if wanted == given && !drops_qualifier => Rank::Exact,
                    (wanted, given) if wanted == given => Rank::Promotion,
                    (Type::Void, _) | (_, Type::Void) => Rank::Conversion,
                    _ => Rank::Incompatible,
                })
            }
            (Self::Pointer(..) | Self::Event, _) if argument.is_null => Some(Rank::Conversion),
            (Self::FirstPointer(to), Type::Pointer { space, .. }) => {
                (to.is_none() || space != AddressSpace::Constant).then_some(Rank::Exact)
            }
            // Depths are read and written only as `float`.
            (Self::Image(..), Type::Image(kind, _))
                if kind.is_depth()
                    && instance.spelling.scalar.is_some_and(|it| it != Scalar::F32) =>
            {
                None
            }
            (Self::Image(kinds, permissions), Type::Image(kind, permission)) => {
                (kinds.contains(&kind) && permissions.contains(&permission)).then_some(Rank::Exact)
            }
            (Self::Bits, Type::Scalar(_) | Type::Vector(..) | Type::Enum(_))
            | (Self::Bits, Type::Pointer { .. } | Type::Sampler) => {
                let element = u64::from(instance.spelling.scalar?.bytes());
                let size = element * u64::from(instance.width.next_power_of_two());
                (types.size(argument.ty) == size).then_some(Rank::Exact)
            }
            (Self::Pipe(wanted), _) => {
                let pipe = types.pipe(argument.ty)?;
                wanted.is_none_or(|wanted| wanted == pipe.permission).then_some(Rank::Exact)
            }
            (Self::Packet, Type::Pointer { .. }) => Some(Rank::Exact),
            (Self::AnyInteger, Type::Enum(_)) => Some(Rank::Exact),
            (Self::AnyInteger, Type::Scalar(scalar)) => (!scalar.is_float()).then_some(Rank::Exact),
            (_, Type::Enum(_)) => {
                let rank = rank_value(without_enum(types, argument.ty), self.plain(instance)?)?;
                Some(rank.max(Rank::Promotion))
            }
            _ => rank_value(given, self.plain(instance)?),
        }
    }

    /// Whether a pointer to this suits a function of C11's atomics only as a generic one.
    fn goes_as_generic(self, space: AddressSpace) -> bool {
        matches!((self, space), (Self::Atomic, AddressSpace::Private))
    }

    /// The type that this stands for in a call. `given` is the argument's, or for a result the
    /// first parameter's. A pointer keeps its argument's space, which the executor is glad to know.
    pub fn intern(self, instance: &Instance, types: &mut Types, given: Type) -> TypeId {
        let ty = match (self, given) {
            (Self::Opaque(opaque), _) => return types.intern_opaque(opaque),
            (Self::Pointer(shape, spaces, qualifiers), _) => {
                let space = match given {
                    Type::Pointer { space, .. } if spaces.contains(&space) => space,
                    Type::Pointer { space, .. } if shape.goes_as_generic(space) => {
                        AddressSpace::Generic
                    }
                    _ => spaces[0],
                };
                Type::Pointer { to: shape.intern(instance, types, given), space, qualifiers }
            }
            (Self::FirstPointer(Some(space)), Type::Pointer { to, qualifiers, .. }) => {
                Type::Pointer { to, space, qualifiers }
            }
            _ => self.plain(instance).unwrap_or(given),
        };
        types.intern(ty)
    }

    /// How a list of candidates shows this. `is_generic` says whether `instance` is one of many.
    pub fn describe(self, instance: &Instance, is_generic: bool) -> String {
        let list = |words: Vec<&str>| words.join("|");
        match self {
            Self::Gen if is_generic => "gentype".into(),
            Self::Element if is_generic => "sgentype".into(),
            Self::Signed | Self::Truth if is_generic => "igentype".into(),
            Self::Unsigned if is_generic => "ugentype".into(),
            Self::Of(scalar) if is_generic => format!("{}n", scalar.name()),
            Self::Atomic if is_generic => "atomic_gentype".into(),
            Self::Doubled => "wider_gentype".into(),
            Self::Mask => "ugentypem".into(),
            Self::Shuffled => "gentypem".into(),
            Self::Bits => "any type of the same size".into(),
            Self::Pipe(access) => format!("{} pipe T", access.map_or("any", permission_name)),
            Self::Packet => "T *".into(),
            Self::Block => "void (^)(local void *, ...)".into(),
            Self::AnyInteger => "any integer".into(),
            Self::FirstPointer(space) => format!("{} T *", space.map_or("any", AddressSpace::name)),
            Self::Pointer(shape, spaces, qualifiers) => {
                let named = spaces.iter().filter(|&&space| space != AddressSpace::Generic);
                let spaces = list(named.map(|space| space.name()).collect());
                let constness = if qualifiers.is_const { "const " } else { "" };
                format!("{spaces} {constness}{} *", shape.describe(instance, is_generic))
            }
            Self::Image(kinds, permissions) => format!(
                "{} {}",
                list(permissions.iter().copied().map(permission_name).collect()),
                list(kinds.iter().map(|kind| kind.name()).collect())
            ),
            _ => {
                let mut types = Types::default();
                let ty = self.intern(instance, &mut types, Type::Void);
                types.name(ty)
            }
        }
    }
}

pub fn permission_name(permission: Permission) -> &'static str {
    match permission {
        Permission::ReadOnly => "read_only",
        Permission::WriteOnly => "write_only",
        Permission::ReadWrite => "read_write",
    }
}

fn without_enum(types: &Types, ty: TypeId) -> Type {
    match types[ty] {
        Type::Enum(id) => Type::Scalar(types.enums[id.index()].scalar),
        other => other,
    }
}

fn rank_value(given: Type, wanted: Type) -> Option<Rank> {
    match (given, wanted) {
        _ if given == wanted => Some(Rank::Exact),
        (Type::Scalar(Scalar::F32), Type::Scalar(Scalar::F64)) => Some(Rank::Promotion),
        (Type::Scalar(from), Type::Scalar(Scalar::I32)) if !from.is_float() && from.bytes() < 4 => {
            Some(Rank::Promotion)
        }
        (Type::Scalar(_), Type::Scalar(_)) => Some(Rank::Conversion),
        (Type::Scalar(from), Type::Sampler) if !from.is_float() => Some(Rank::Conversion),
        (Type::Scalar(_), Type::Vector(..)) => Some(Rank::Splat),
        _ => None,
    }
}
