//! The types of OpenCL C, interned, with their layout. Typedefs and top-level qualifiers are gone.

use std::ops::Index;

use oclemu_arith::Scalar;
use rustc_hash::FxHashMap;

crate::handles!(TypeId, RecordId, EnumId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

impl AddressSpace {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Private => "private",
            Self::Global => "global",
            Self::Constant => "constant",
            Self::Local => "local",
            Self::Generic => "generic",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
    /// The pointer is a reference of C++.
    pub is_reference: bool,
    /// The alignment that a typedef gave what is pointed to, if that is less than its own.
    pub lowered_align: Option<u32>,
}

impl Qualifiers {
    pub const NONE: Self = Self {
        is_const: false,
        is_volatile: false,
        is_restrict: false,
        is_reference: false,
        lowered_align: None,
    };

    /// Every qualifier that either has, and the lower alignment.
    pub fn union(self, other: Self) -> Self {
        Self {
            is_const: self.is_const || other.is_const,
            is_volatile: self.is_volatile || other.is_volatile,
            is_restrict: self.is_restrict || other.is_restrict,
            is_reference: self.is_reference || other.is_reference,
            lowered_align: self.lowered_align.into_iter().chain(other.lowered_align).min(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageKind {
    D1,
    D1Array,
    D1Buffer,
    D2,
    D2Array,
    D3,
    D2Depth,
    D2ArrayDepth,
}

impl ImageKind {
    pub const fn name(self) -> &'static str {
        match self {
            Self::D1 => "image1d_t",
            Self::D1Array => "image1d_array_t",
            Self::D1Buffer => "image1d_buffer_t",
            Self::D2 => "image2d_t",
            Self::D2Array => "image2d_array_t",
            Self::D3 => "image3d_t",
            Self::D2Depth => "image2d_depth_t",
            Self::D2ArrayDepth => "image2d_array_depth_t",
        }
    }

    /// The number of coordinates, an array's layer among them.
    pub const fn rank(self) -> usize {
        match self {
            Self::D1 | Self::D1Buffer => 1,
            Self::D1Array | Self::D2 | Self::D2Depth => 2,
            Self::D2Array | Self::D2ArrayDepth | Self::D3 => 3,
        }
    }

    /// The width of the vector that holds its coordinates. Three are passed as four.
    pub const fn coordinate_width(self) -> u8 {
        self.rank().next_power_of_two() as u8
    }

    pub const fn is_depth(self) -> bool {
        matches!(self, Self::D2Depth | Self::D2ArrayDepth)
    }

    /// The kind of the same shape that holds colours.
    pub const fn without_depth(self) -> Self {
        match self {
            Self::D2Depth => Self::D2,
            Self::D2ArrayDepth => Self::D2Array,
            _ => self,
        }
    }
}

/// What a kernel may do with an image or a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Permission {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Vector(Scalar, u8),
    /// `space` and `qualifiers` are those of what is pointed to.
    Pointer {
        to: TypeId,
        space: AddressSpace,
        qualifiers: Qualifiers,
    },
    Array {
        element: TypeId,
        length: Option<u64>,
    },
    Record(RecordId),
    Enum(EnumId),
    Atomic(Scalar),
    Image(ImageKind, Permission),
    Sampler,
    Event,
}

/// A struct or a union.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// `struct tag`, or the first typedef of a record that has no tag.
    pub name: String,
    pub is_union: bool,
    pub is_complete: bool,
    pub fields: Vec<Field>,
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Debug)]
pub struct Field {
    /// Empty for an anonymous struct or union.
    pub name: String,
    pub ty: TypeId,
    pub qualifiers: Qualifiers,
    pub offset: u64,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: String,
    pub scalar: Scalar,
    pub constants: Vec<(String, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pipe {
    pub packet: TypeId,
    pub permission: Permission,
}

/// The types of device-side enqueue. A range is a struct, and the others are pointers to an
/// incomplete one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opaque {
    Queue,
    Event,
    Range,
}

impl Opaque {
    pub const ALL: [Self; 3] = [Self::Queue, Self::Event, Self::Range];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Queue => "queue_t",
            Self::Event => "clk_event_t",
            Self::Range => "ndrange_t",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Types {
    types: Vec<Type>,
    ids: FxHashMap<Type, TypeId>,
    pipes: Vec<(TypeId, Pipe)>,
    opaque: [Option<TypeId>; Opaque::ALL.len()],
    pub records: Vec<Record>,
    pub enums: Vec<Enum>,
}

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.index()]
    }
}

impl Types {
    pub fn intern(&mut self, ty: Type) -> TypeId {
        *self.ids.entry(ty).or_insert_with(|| {
            self.types.push(ty);
            TypeId::new(self.types.len() - 1)
        })
    }

    /// A pipe is a pointer to an incomplete struct in global memory, laid out as [`crate::pipe`] says.
    pub fn intern_pipe(&mut self, pipe: Pipe) -> TypeId {
        if let Some(&(ty, _)) = self.pipes.iter().find(|(_, known)| *known == pipe) {
            return ty;
        }
        let access = if pipe.permission == Permission::ReadOnly { "read" } else { "write" };
        let name = format!("{access}_only pipe {}", self.name(pipe.packet));
        let ty = self.new_handle(name);
        self.pipes.push((ty, pipe));
        ty
    }

    pub fn intern_opaque(&mut self, opaque: Opaque) -> TypeId {
        if let Some(ty) = self.opaque[opaque as usize] {
            return ty;
        }
        let name = opaque.name().into();
        let ty = if opaque == Opaque::Range { self.new_range(name) } else { self.new_handle(name) };
        *self.opaque[opaque as usize].insert(ty)
    }

    pub fn opaque(&self, ty: TypeId) -> Option<Opaque> {
        Opaque::ALL.into_iter().find(|&opaque| self.opaque[opaque as usize] == Some(ty))
    }

    fn new_record(&mut self, record: Record) -> TypeId {
        self.records.push(record);
        self.intern(Type::Record(RecordId::new(self.records.len() - 1)))
    }

    fn new_handle(&mut self, name: String) -> TypeId {
        let to = self.new_record(Record { name, ..Record::default() });
        self.intern(Type::Pointer { to, space: AddressSpace::Global, qualifiers: Qualifiers::NONE })
    }

    /// With the members that clang gives it.
    fn new_range(&mut self, name: String) -> TypeId {
        let [count, element] = [Scalar::U32, Scalar::U64].map(|it| self.intern(Type::Scalar(it)));
        let sizes = self.intern(Type::Array { element, length: Some(3) });
        let field = |name: &str, ty, offset| Field {
            name: name.into(),
            ty,
            qualifiers: Qualifiers::NONE,
            offset,
        };
        let fields = vec![
            field("workDimension", count, 0),
            field("globalWorkOffset", sizes, 8),
            field("globalWorkSize", sizes, 32),
            field("localWorkSize", sizes, 56),
        ];
        self.new_record(Record {
            name,
            is_union: false,
            is_complete: true,
            fields,
            size: 80,
            align: 8,
        })
    }

    pub fn pipe(&self, ty: TypeId) -> Option<Pipe> {
        self.pipes.iter().find(|(known, _)| *known == ty).map(|&(_, pipe)| pipe)
    }

    /// The scalar type and the number of values that hold `ty`; `None` for what lives in memory.
    pub fn values(&self, ty: TypeId) -> Option<(Scalar, u8)> {
        match self[ty] {
            Type::Scalar(scalar) | Type::Atomic(scalar) => Some((scalar, 1)),
            Type::Vector(scalar, count) => Some((scalar, count)),
            Type::Enum(id) => Some((self.enums[id.index()].scalar, 1)),
            Type::Pointer { .. } | Type::Image(..) | Type::Event => Some((Scalar::U64, 1)),
            Type::Sampler => Some((Scalar::U32, 1)),
            Type::Void | Type::Array { .. } | Type::Record(_) => None,
        }
    }

    /// Zero for `void` and incomplete types.
    pub fn size(&self, ty: TypeId) -> u64 {
        match self[ty] {
            Type::Array { element, length } => {
                self.size(element).saturating_mul(length.unwrap_or(0))
            }
            Type::Record(id) => self.records[id.index()].size,
            _ => self.values(ty).map_or(0, |(scalar, count)| {
                u64::from(scalar.bytes()) * u64::from(count.next_power_of_two())
            }),
        }
    }

    pub fn align(&self, ty: TypeId) -> u64 {
        match self[ty] {
            Type::Array { element, .. } => self.align(element),
            Type::Record(id) => self.records[id.index()].align.max(1),
            _ => self.size(ty).max(1),
        }
    }

    /// The type as a user would write it.
    pub fn name(&self, ty: TypeId) -> String {
        match self[ty] {
            Type::Void => "void".into(),
            Type::Scalar(scalar) => scalar.name().into(),
            Type::Vector(scalar, count) => format!("{}{count}", scalar.name()),
            Type::Pointer { to, .. } if self.pipe(ty).is_some() || self.opaque(ty).is_some() => {
                self.name(to)
            }
            Type::Pointer { to, space, qualifiers } => {
                let constness = if qualifiers.is_const { "const " } else { "" };
                let volatility = if qualifiers.is_volatile { "volatile " } else { "" };
                let sign = if qualifiers.is_reference { '&' } else { '*' };
                format!("{} {constness}{volatility}{} {sign}", space.name(), self.name(to))
            }
            Type::Array { .. } => {
                let (mut inner, mut lengths) = (ty, String::new());
                while let Type::Array { element, length } = self[inner] {
                    lengths += &length.map_or("[]".into(), |length| format!("[{length}]"));
                    inner = element;
                }
                self.name(inner) + &lengths
            }
            Type::Record(id) => self.records[id.index()].name.clone(),
            Type::Enum(id) => self.enums[id.index()].name.clone(),
            Type::Atomic(scalar) => format!("atomic_{}", scalar.name()),
            Type::Image(kind, _) => kind.name().into(),
            Type::Sampler => "sampler_t".into(),
            Type::Event => "event_t".into(),
        }
    }
}
