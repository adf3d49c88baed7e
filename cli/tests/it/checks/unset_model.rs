//! Random kernels that move unset values about, against a model that follows one work-item at a
//! time.

use fastrand::Rng;

use crate::support::Folder;

const GROUP: usize = 12;
const ITEMS: usize = 3 * GROUP;
/// The length of the private array, the vector and the list of scalars.
const LENGTH: usize = 4;

/// Something that holds a `uint`.
#[derive(Clone, Copy)]
enum Holder {
    Scalar(usize),
    Lane(usize),
    Element(usize),
    /// The element that the work-item's id picks, moved on by this much.
    OwnElement(usize),
    /// In local memory, that of the work-item this far ahead.
    Shared(usize),
}

impl Holder {
    fn random(rng: &mut Rng, reach: usize) -> Self {
        let index = rng.usize(..LENGTH);
        let places = [Self::Scalar, Self::Lane, Self::Element, Self::OwnElement];
        places.get(rng.usize(..5)).map_or(Self::Shared(rng.usize(..reach)), |place| place(index))
    }

    fn text(self) -> String {
        match self {
            Self::Scalar(index) => format!("s{index}"),
            Self::Lane(index) => format!("vector.s{index}"),
            Self::Element(index) => format!("array[{index}]"),
            Self::OwnElement(shift) => format!("array[(gid + {shift}) % {LENGTH}]"),
            Self::Shared(shift) => format!("shared[(lid + {shift}) % {GROUP}]"),
        }
    }

    /// The work-item and the slot where the model keeps it.
    fn cell(self, item: usize) -> (usize, usize) {
        match self {
            Self::Scalar(index) => (item, index),
            Self::Lane(index) => (item, LENGTH + index),
            Self::Element(index) => (item, 2 * LENGTH + index),
            Self::OwnElement(shift) => Self::Element((item + shift) % LENGTH).cell(item),
            Self::Shared(shift) => (item - item % GROUP + (item + shift) % GROUP, 3 * LENGTH),
        }
    }
}

/// Whether each place of each work-item is set.
#[derive(Clone)]
struct Model([[bool; 3 * LENGTH + 1]; ITEMS]);

impl Model {
    fn is_set(&self, place: Holder, item: usize) -> bool {
        let (owner, slot) = place.cell(item);
        self.0[owner][slot]
    }

    /// Makes up an assignment that some work-items run, applies it, and gives its text.
    fn assign(&mut self, rng: &mut Rng) -> String {
        let target = Holder::random(rng, 1);
        let sources: Vec<_> =
            (0..rng.usize(..5) / 2 * rng.usize(..2)).map(|_| Holder::random(rng, GROUP)).collect();
        let (period, least) = (rng.usize(2..6), rng.usize(..2));
        let before = self.clone();
        for item in (0..ITEMS).filter(|item| item % period >= least) {
            let (owner, slot) = target.cell(item);
            self.0[owner][slot] = sources.iter().all(|&source| before.is_set(source, item));
        }
        let sum = sources.iter().map(|source| source.text()).reduce(|a, b| a + " + " + &b);
        format!(
            "{{ uint value = {}; barrier(CLK_LOCAL_MEM_FENCE);
                if (gid % {period} >= {least}) {} = value;
                barrier(CLK_LOCAL_MEM_FENCE); }}\n",
            sum.unwrap_or("gid".into()),
            target.text()
        )
    }
}

#[test]
fn the_same_work_items_store_an_unset_value_as_in_the_model() {
    let mut verdicts = [0; 2];
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let mut model = Model([[false; _]; _]);
        let statements: String = (0..24).map(|_| model.assign(rng)).collect();
        let result = Holder::random(rng, GROUP);
        let source = format!(
            "kernel void k(global uint *out) {{
                 uint gid = get_global_id(0), lid = get_local_id(0), s0, s1, s2, s3, array[4];
                 uint4 vector;
                 local uint shared[{GROUP}];
                 {statements}
                 out[gid] = {};
             }}",
            result.text()
        );
        let line = format!("run k.cl --json --global {ITEMS} --local {GROUP} -a out=zeros:{ITEMS}");
        let json = Folder::new().with("k.cl", &source).oclemu(&line).json();
        let found = json["findings"].as_array().unwrap().iter();
        let found: Vec<_> =
            found.map(|it| (it["work_item"][0].as_u64(), it["count"].as_u64())).collect();

        let unset: Vec<_> = (0..ITEMS).filter(|&item| !model.is_set(result, item)).collect();
        let expected = unset.first().map(|&first| (Some(first as u64), Some(unset.len() as u64)));
        assert_eq!(found, Vec::from_iter(expected), "seed {seed}:\n{source}");
        verdicts[usize::from(unset.is_empty())] += 1;
    }
    assert!(verdicts.iter().all(|&count| count >= 5), "{verdicts:?}");
}
