//! What work-items do together: barriers, local memory, atomics and images.

use super::Generator;
use super::shape::PICTURE;
use super::types::Type;

/// The `uint`s that all work-items update. The first eight each have one kind of operation, so that
/// the order does not matter, and the rest are a histogram.
pub const SHARED_WORDS: usize = 32;

impl Generator {
    /// Something that all the work-items of a group do together.
    pub(super) fn uniform_statement(&mut self, depth: u32) {
        let head = match self.random.u32(..10) {
            0 if depth > 0 => format!("for (uint u{depth} = 0; u{depth} < n; u{depth}++)"),
            1 if depth > 0 => {
                format!("if (get_group_id({}) != {})", self.random.u32(..2), self.random.u32(..3))
            }
            2 | 3 => return self.exchange(),
            4 => return self.count_in_group(),
            5 | 6 if self.helpers.iter().any(|helper| helper.has_barriers) => {
                return self.call(true);
            }
            _ => return self.region(depth + 1),
        };
        self.line(head + " {");
        self.uniform_statement(depth - 1);
        self.exchange();
        self.line("}");
    }

    fn exchange(&mut self) {
        let (value, other) = (self.scalar(2), self.scalar(0));
        self.line(format!("tile[LOCAL_ID] = {value};"));
        self.line("barrier(CLK_LOCAL_MEM_FENCE);");
        self.line(format!("b ^= tile[(uint){other} % GROUP_SIZE];"));
        self.line("barrier(CLK_LOCAL_MEM_FENCE);");
    }

    /// Atomics on local memory, whose total every work-item then reads.
    fn count_in_group(&mut self) {
        let name = self.pick(&["add", "sub", "min", "max", "and", "or", "xor"]);
        let (condition, bin, value) =
            (self.condition(1), self.index(4), self.expression(Type::UINT, 1));
        self.line("if (LOCAL_ID == 0) bins[0] = bins[1] = bins[2] = bins[3] = 0x5a5a;");
        self.line("barrier(CLK_LOCAL_MEM_FENCE);");
        self.line(format!("if {condition} atomic_{name}(&bins[{bin}], {value});"));
        self.line("barrier(CLK_LOCAL_MEM_FENCE);");
        self.line("b ^= bins[LOCAL_ID % 4];");
        self.line("barrier(CLK_LOCAL_MEM_FENCE);");
    }

    pub(super) fn atomic(&mut self) -> String {
        let value = self.expression(Type::UINT, 1);
        match self.random.u32(..8) {
            0 => format!("atomic_{}(shared);", self.pick(&["inc", "dec"])),
            1 | 2 => format!("atomic_add(&shared[8 + {}], {value});", self.index(SHARED_WORDS - 8)),
            // Each ticket is drawn once, whoever draws it.
            3 => "atomic_add(shared, atomic_inc(&shared[6]) % 11);".into(),
            4 => format!("add_by_exchange(&shared[7], {value});"),
            _ => {
                let (name, word) = self.pick(&[
                    ("add", 0),
                    ("sub", 0),
                    ("xor", 1),
                    ("max", 2),
                    ("min", 3),
                    ("or", 4),
                    ("and", 5),
                ]);
                format!("atomic_{name}(&shared[{word}], {value});")
            }
        }
    }

    /// A `uint` from a pixel. A sampler's coordinates may lie outside the image.
    pub(super) fn pixel(&mut self) -> String {
        let [width, height] = PICTURE;
        let (x, y) = (self.index(width), self.index(height));
        let beyond = format!("((int2)({x}, {y}) * 2 - 5)");
        let arguments = match self.random.u32(..5) {
            0 => format!("(int2)({x}, {y})"),
            1 | 2 => format!("{}, {beyond}", self.pick(&["to_edge", "to_border"])),
            _ => {
                let centre = format!("(convert_float2{beyond} + 0.5f)");
                let scale =
                    format!("(float2)({:?}f, {:?}f)", 1.0 / width as f32, 1.0 / height as f32);
                format!("{}, {centre} * {scale}", self.pick(&["repeated", "mirrored"]))
            }
        };
        format!("read_imageui(picture, {arguments}).s{}", self.random.u8(..4))
    }
}
